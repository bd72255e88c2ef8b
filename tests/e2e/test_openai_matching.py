"""A redacted value shows four characters. No innocent key is deleted on their strength."""

import pytest

pytestmark = pytest.mark.sanitized

ENDING = "x9QA"
SIGNS = ["names_project", "names_organization", "checks_project_header", "answers_me"]


@pytest.fixture
def app(openai_app):
    return openai_app


def offer_only(openai, *signs):
    for sign in SIGNS:
        setattr(openai.behaviour, sign, sign in signs)


@pytest.mark.parametrize("sign", SIGNS)
def test_any_one_sign_confirms_a_key_on_a_late_page(app, openai, sign):
    offer_only(openai, sign)
    openai.behaviour.page_limit = 2
    project = [openai.add_project() for _ in range(5)][-1]
    others = [openai.add_key(project) for _ in range(4)]
    old = app.leak(openai.add_key(project))
    app.rotate()
    app.assert_replaced(old, others)


def test_with_no_sign_only_the_operator_can_vouch(app, openai):
    offer_only(openai)
    old = app.leak(openai.add_key())
    assert old.id in app.rotate(expect=3)["text"]
    app.assert_untouched(old)
    app.configure(provider={"trust_ending": True})
    app.rotate()
    app.assert_replaced(old)


@pytest.mark.parametrize("sign", [*SIGNS, None])
@pytest.mark.parametrize("same_person", [False, True])
def test_another_organizations_key_that_ends_like_ours(app, openai, sign, same_person):
    offer_only(openai, sign)
    owner = openai.add_user() if same_person else None
    openai.add_key(owner=owner, ending=ENDING)
    abroad = openai.add_project(organization=openai.add_organization())
    old = app.leak(openai.add_key(abroad, owner, ending=ENDING))
    credential = app.rotate(expect=3)
    assert (credential["state"], credential["old_live"]) == ("refused", True)
    app.assert_untouched(old)


def test_another_organizations_admin_key_that_ends_like_ours(app, openai):
    offer_only(openai)
    openai.add_admin_key(ending=ENDING)
    old = app.leak(openai.add_admin_key(openai.add_organization(), ending=ENDING))
    assert app.rotate(expect=3)["state"] == "refused"
    app.assert_untouched(old)


def test_the_organization_that_has_the_key_rotates_it(app, cli, openai):
    innocent = openai.add_key(ending=ENDING)
    second = openai.add_organization()
    old = app.leak(openai.add_key(openai.add_project(organization=second), ending=ENDING))
    cli.env["SECOND_ADMIN_KEY"] = openai.add_admin_key(second).value
    other = {**openai.config(), "admin": {"env": "SECOND_ADMIN_KEY"}}
    cli.configure([openai, other], [cli.dotenv(reload="none")])
    app.rotate()
    app.assert_replaced(old)
    assert openai.accepts(innocent.value)


@pytest.mark.parametrize("sign", ["names_project", "checks_project_header", "answers_me"])
def test_twins_in_two_projects_are_told_apart(app, openai, sign):
    offer_only(openai, sign)
    innocent = openai.add_key(ending=ENDING)
    old = app.leak(openai.add_key(ending=ENDING))
    app.rotate()
    app.assert_replaced(old)
    assert openai.accepts(innocent.value)


def test_twins_of_two_owners_are_told_apart(app, openai):
    innocent = openai.add_key(ending=ENDING)
    old = app.leak(openai.add_key(innocent.project, ending=ENDING))
    app.rotate()
    app.assert_replaced(old, [innocent])


def test_twins_of_one_owner_are_refused_even_on_trust(app, openai):
    innocent = openai.add_key(ending=ENDING)
    old = app.leak(openai.add_key(innocent.project, innocent.owner, ending=ENDING))
    app.configure(provider={"trust_ending": True})
    text = app.rotate(expect=3)["text"]
    assert innocent.id in text and old.id in text
    app.assert_untouched(old)


def test_a_key_of_ours_is_known_from_its_twin_by_its_id(app, openai):
    app.leak(openai.add_key())
    app.rotate()
    old = app.key
    innocent = openai.add_key(old.project, old.owner, ending=old.value[-4:])
    app.rotate_again()
    app.assert_replaced(old, [innocent])


@pytest.mark.parametrize("ours", [False, True])
def test_a_deleted_key_that_lingers_is_not_taken_for_its_twin(app, openai, ours):
    app.leak(openai.add_key())
    if ours:
        app.rotate()
    old = app.leak(app.key)
    openai.add_key(old.project, old.owner, ending=old.value[-4:])
    openai.delete_key(old)
    old.undead = True
    openai.requests.clear()
    assert app.rotate(expect=3)["state"] == "refused"
    app.assert_untouched(old)


@pytest.mark.parametrize("lingers", [False, True])
def test_a_retired_key_is_not_taken_for_its_replacement(app, cli, openai, lingers):
    old = app.leak(openai.add_key())
    app.rotate()
    replacement, old.undead = app.key, lingers
    app.leak(old)
    credential = app.rotate("--reissue", expect=1 if lingers else 3)
    assert lingers or f"{replacement.id} is in no store" in credential["next"]
    assert openai.accepts(replacement.value)


@pytest.mark.parametrize("flags", [(), ("--reissue",)])
def test_a_dead_key_does_not_get_its_twin_deleted(app, openai, flags):
    innocent = openai.add_key(ending=ENDING)
    old = app.leak(openai.add_key(innocent.project, ending=ENDING))
    openai.delete_key(old)
    app.configure(provider={"reissue_project": old.project.id})
    app.rotate(*flags, expect=0 if flags else 3)
    assert openai.accepts(innocent.value)


def test_the_specifications_form_of_redaction(app, openai):
    openai.behaviour.dotted_redaction = True
    old = app.leak(openai.add_key())
    app.rotate()
    app.assert_replaced(old)


def test_ids_and_names_stay_text(app, openai):
    project = openai.add_project("shop\x1b[2J\n")
    old = app.leak(openai.add_key(project, id="../../x?y=1#z %2F\r\nHost: evil"))
    assert "\x1b" not in app.rotate("--verbose")["text"]
    app.assert_replaced(old)
    assert all(request.operation for request in openai.requests)

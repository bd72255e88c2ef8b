"""The new key is held against the old one before it is delivered."""

import pytest
from fixtures.openai import ABILITIES, INFERENCE

DAY = 86400
LIMIT = {"currency": "USD", "interval": "month", "threshold_amount": 5000}
RESTRICTIONS = [
    ["api.model.read"],
    ["api.all.read"],
    ["api.model.embeddings.request"],
    ["model.request", "api.files.read"],
    ["api.responses.write", "api.files.write", "api.batch.write"],
]


@pytest.fixture
def app(openai_app):
    return openai_app


def assert_still_in_place(app, old):
    assert app.openai.live_keys(old.project) == [old] == [app.key]
    assert app.openai.accepts(old.value)


@pytest.mark.parametrize("scopes", RESTRICTIONS, ids=" ".join)
@pytest.mark.parametrize("profile", ["keep", "workload", "read-only", "default", "checked"])
def test_with_the_log_off_a_restricted_key_gains_nothing(app, cli, openai, scopes, profile):
    openai.organization.audit_logging = False
    old = app.leak(openai.add_key(scopes=scopes))
    before = app.abilities()
    if profile == "checked":
        app.configure(store={"reload": "none", "check": ["true"]})
    elif profile != "default":
        app.configure(profile)
    result = cli.rotate()
    app.assert_replaced(old)
    assert app.abilities() <= before
    if profile in ("keep", "default"):
        assert app.abilities() == before
        assert result.code == 3 and "was restricted" in result.json["credentials"][0]["next"]
    elif profile == "checked" and before & INFERENCE:
        assert (result.code, app.abilities()) == (0, before & INFERENCE)
    tries = [r for r in openai.requests if r.method == "POST" and not r.changes]
    assert all(request.body == {} and request.status != 200 for request in tries)


@pytest.mark.sanitized
def test_with_the_log_off_a_key_that_passes_every_try_stays_whole(app, openai):
    openai.organization.audit_logging = False
    app.leak(openai.add_key())
    assert app.rotate("--privileges", "keep")["privileges"]["applied"] is True
    assert app.abilities() == ABILITIES


@pytest.mark.sanitized
def test_a_key_that_passes_no_try_is_open_until_acknowledged(app, cli, openai):
    openai.organization.audit_logging = False
    old = app.leak(openai.add_key(scopes=["api.threads.read"]))
    assert "the new one can list models" in app.rotate(expect=3)["next"]
    app.assert_replaced(old)
    assert app.abilities() == {"list_models"}
    cli.run("status", expect=3)
    cli.run("ack", "OPENAI_API_KEY", "--note", "set by hand", expect=0)
    cli.run("status", expect=0)


def test_tries_that_fail_do_not_hold_back_containment(app, openai):
    openai.organization.audit_logging = False
    old = app.leak(openai.add_key())
    openai.inject("create_response", "error", times=None)
    openai.inject("list_files", "error", times=None, when=lambda r: r.bearer != old.value)
    assert "scopes are unknown" in app.rotate(expect=3)["next"]
    app.assert_replaced(old)


@pytest.mark.parametrize("scopes", [["api.model.read"], []], ids=["narrowed", "widened"])
def test_an_edit_that_no_log_shows_is_noticed(app, cli, openai, scopes):
    app.leak(openai.add_key())
    app.rotate("--privileges", "workload")
    openai.organization.audit_logging = False
    app.configure(rules=[{"max_age": "1ms"}])
    edited = app.key
    edited.scopes = scopes
    before = app.abilities()
    assert app.rotate_on_schedule(expect=3)["state"] == "refused"
    assert_still_in_place(app, edited)
    cli.leak(cli.deployed())
    cli.rotate("--privileges", "keep")
    app.assert_replaced(edited)
    assert app.abilities() == before


def test_a_rule_does_not_give_what_the_key_is_seen_to_lack(app, openai):
    openai.organization.audit_logging = False
    old = app.leak(openai.add_key(scopes=["api.model.read"], age=100 * DAY))
    app.configure({"scopes": ["all"]})
    assert app.rotate_on_schedule(expect=3)["state"] == "refused"
    app.assert_untouched(old)
    app.configure({"scopes": ["api.model.read", "api.responses.write"]})
    app.rotate_on_schedule()
    assert app.abilities() == {"list_models"}


def make_it_differ(openai, old, how):
    """Returns the words that name the difference."""
    if how == "wider":
        openai.behaviour.enforces_scopes = False
        return "does not hold the new key to its scopes"
    if how == "expiry":
        old.expires_at = old.created_at + 200 * DAY
    else:
        old.spend_limit = LIMIT
    if how == "spend limit ignored":
        openai.before = lambda request: request.body and request.body.pop("spend_limit", None)
    else:
        openai.behaviour.knows_new_fields = False
    return "which the old one had"


DIFFERENCES = ["wider", "spend limit refused", "spend limit ignored", "expiry"]


@pytest.mark.sanitized
@pytest.mark.parametrize("how", DIFFERENCES)
def test_a_difference_stops_a_schedule_and_is_open_after_an_exposure(app, cli, openai, how):
    old = app.leak(openai.add_key(scopes=["api.model.read", "api.responses.write"], age=100 * DAY))
    words = make_it_differ(openai, old, how)
    assert words in app.rotate_on_schedule(expect=1)["error"]
    assert_still_in_place(app, old)

    credential = app.rotate("--privileges", "keep", expect=3)
    assert (credential["state"], credential["privileges"]["applied"]) == ("rotated", False)
    app.assert_replaced(old)
    assert words in cli.run("status", expect=3).out


def test_a_new_key_that_can_do_less_is_a_difference(app, openai):
    openai.organization.audit_logging = False
    app.leak(openai.add_key())

    def hobble(request):
        if request.operation == "create_key":
            openai.keys[request.reply["value"]].scopes = ["api.all.read", "api.model.request"]

    openai.after = hobble
    credential = app.rotate("--privileges", "keep", expect=3)
    assert "cannot create responses, upload files, run batches" in credential["next"]


def test_a_restricted_admin_key_is_widened_only_after_an_exposure(app, openai):
    old = app.leak(openai.add_admin_key(scopes=["api.management.write"], age=100 * DAY))
    assert app.rotate_on_schedule(expect=3)["state"] == "refused"
    app.assert_untouched(old)
    assert "restrict it again" in app.rotate(expect=3)["next"]
    app.assert_replaced(old, [openai.admin])


def test_an_admin_key_that_the_default_cannot_narrow_is_open(app, cli, openai):
    old = app.leak(openai.add_admin_key())
    assert "administers the whole organization" in app.rotate(expect=3)["next"]
    app.assert_replaced(old, [openai.admin])
    cli.run("status", expect=3)
    cli.run("ack", "OPENAI_API_KEY", "--note", "it provisions projects", expect=0)
    app.rotate_again()
    cli.run("status", expect=0)


def test_our_own_admin_key_keeps_its_rights_without_a_finding(app, openai):
    app.leak(openai.admin)
    assert "administers the whole" not in app.rotate(expect=3)["text"]


def test_scopes_of_the_default_that_are_not_enforced_are_open(app, cli, openai):
    openai.behaviour.enforces_scopes = False
    old = app.leak(openai.add_key())
    app.configure(store={"reload": "none", "check": ["true"]})
    assert "as wide as the old" in app.rotate(expect=3)["next"]
    app.assert_replaced(old)
    assert app.abilities() == ABILITIES
    cli.run("status", expect=3)


@pytest.mark.sanitized
def test_custom_roles_that_the_new_account_lacks_are_a_difference(app, cli, openai):
    old = app.leak(openai.add_key(owner=openai.add_user(), age=100 * DAY))
    old.owner.permissions = ["api.files.read", "api.webhooks.write"]
    assert "example.com api.webhooks.write" in app.rotate_on_schedule(expect=1)["error"]
    assert_still_in_place(app, old)
    assert "api.webhooks.write" in app.rotate("--privileges", "keep", expect=3)["next"]
    app.assert_replaced(old)
    cli.run("status", expect=3)


@pytest.mark.parametrize(
    ("profile", "permission"), [("keep", "api.files.read"), ("workload", "api.webhooks.write")]
)
def test_custom_roles_that_the_new_key_does_not_need_are_none(app, openai, profile, permission):
    old = app.leak(openai.add_key(owner=openai.add_user()))
    old.owner.permissions = [permission]
    app.rotate("--privileges", profile)
    app.assert_replaced(old)

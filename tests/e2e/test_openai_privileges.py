"""Each profile, judged by what the new key can and cannot do."""

import pytest

DAY = 86400
ACTIONS = {"list_models", "create_response", "list_files", "create_file"}
INFERENCE = {"list_models", "create_response"}
READING = {"list_models", "list_files"}
RESTRICTED = ["api.responses.write", "api.files.read"]


@pytest.fixture
def app(openai_app):
    return openai_app


def abilities(app):
    return {action for action in ACTIONS if app.openai.allows(app.key.value, action)}


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("scopes", "privileges", "expected"),
    [
        ([], "workload", INFERENCE),
        ([], "read-only", READING),
        ([], "keep", ACTIONS),
        ([], {"scopes": ["api.files.write"]}, {"create_file"}),
        (RESTRICTED, "workload", {"create_response"}),
        (RESTRICTED, "read-only", {"list_files"}),
        (RESTRICTED, "keep", {"create_response", "list_files"}),
        (RESTRICTED, "original", {"create_response", "list_files"}),
        (RESTRICTED, {"scopes": ["api.files.read", "api.files.write"]}, {"list_files"}),
        (RESTRICTED, {"scopes": ["all"]}, {"create_response", "list_files"}),
        (["api.all.read"], "workload", {"list_models"}),
    ],
)
def test_a_profile_narrows_and_never_widens(app, openai, scopes, privileges, expected):
    app.leak(openai.add_key(scopes=scopes))
    app.configure(privileges)
    assert app.rotate()["privileges"]["applied"] is True
    assert abilities(app) == expected


@pytest.mark.parametrize("profile", ["workload", "read-only"])
def test_a_profile_that_would_leave_nothing_keeps_the_scopes(app, openai, profile):
    app.leak(openai.add_key(scopes=["api.files.write"]))
    credential = app.rotate("--privileges", profile, expect=3)
    assert credential["privileges"]["profile"] == "keep" and credential["warnings"]
    assert credential["privileges"]["applied"] is False
    assert app.key.scopes == ["api.files.write"]


def test_original_undoes_two_narrowings_without_the_audit_log(app, openai):
    app.leak(openai.add_key(owner=openai.add_user(role="owner")))
    app.rotate("--privileges", "workload")
    openai.organization.audit_logging = False
    app.rotate_again("--privileges", "read-only")
    assert abilities(app) == {"list_models"}
    app.rotate_again("--privileges", "original")
    assert abilities(app) == ACTIONS
    assert list(app.key.project.accounts.values()) == [app.key.owner]
    assert app.key.owner.role == "owner"


@pytest.mark.parametrize("profile", ["keep", "original"])
def test_what_a_person_took_away_stays_away(app, openai, profile):
    app.leak(openai.add_key())
    app.rotate("--privileges", "workload")
    openai.set_scopes(app.key, ["api.model.read"])
    app.rotate_again("--privileges", profile)
    assert abilities(app) == {"list_models"}


def test_a_log_that_overstates_the_scopes_is_not_believed(app, openai):
    old = app.leak(openai.add_key())
    old.scopes = ["api.model.read", "api.responses.write"]
    assert "was restricted" in app.rotate("--privileges", "keep", expect=3)["next"]
    assert abilities(app) == INFERENCE


def test_a_rule_gives_back_what_could_not_be_seen_of_a_key(app, openai):
    openai.organization.audit_logging = False
    scopes = [*RESTRICTED, "api.threads.read"]
    app.leak(openai.add_key(scopes=scopes))
    assert app.rotate("--privileges", "workload")["privileges"]["applied"] is True
    assert abilities(app) == {"create_response"}
    app.rotate_again("--privileges", "original")
    assert abilities(app) == {"create_response", "list_files"}
    app.configure({"scopes": scopes})
    app.rotate_again()
    assert app.key.scopes == scopes


def test_an_audit_log_that_is_down_does_not_hold_back_containment(app, openai):
    old = app.leak(openai.add_key())
    openai.inject("list_events", "error", times=None)
    assert "cannot read the audit log" in app.rotate()["text"]
    app.assert_replaced(old)


@pytest.mark.sanitized
def test_a_schedule_with_unknown_scopes_refuses_and_prints_the_rule(app, cli, openai):
    openai.organization.audit_logging = False
    old = openai.add_key(age=100 * DAY)
    cli.deploy({"LLM_KEY": old.value})
    credential = app.run("rotate", "--due", "--yes", expect=3)
    assert credential["state"] == "refused"
    assert "{variable: LLM_KEY, privileges: {scopes: [" in credential["next"]
    assert not openai.changes
    app.configure(rules=[{"variable": "LLM_KEY", "privileges": {"scopes": ["all"]}}])
    assert app.run("rotate", "--due", "--yes")["state"] == "rotated"
    assert openai.allows(cli.deployed()["LLM_KEY"], "create_file")


def test_a_schedule_goes_by_openais_age_and_keeps_the_scopes(app, cli, openai):
    old = app.leak(openai.add_key(scopes=RESTRICTED, age=10 * DAY))
    cli.run("rotate", "--due", "--yes", expect=0)
    app.assert_untouched(old)
    old.created_at -= 80 * DAY
    app.run("rotate", "--due", "--yes")
    app.assert_replaced(old)
    assert app.key.scopes == RESTRICTED


@pytest.mark.parametrize("kind", ["account", "person"])
def test_custom_roles_still_bind_the_new_key(app, openai, kind):
    old = app.leak(openai.add_key(owner=openai.add_user() if kind == "person" else None))
    old.owner.role, old.owner.permissions = "none", ["api.files.read"]
    app.rotate("--privileges", "keep")
    assert abilities(app) == {"list_files"}


@pytest.mark.sanitized
def test_limits_are_set_then_kept_and_never_raised(app, openai):
    app.leak(openai.add_key())
    for privileges in [{"expires": "30d", "spend_limit": 100}, "keep", {"spend_limit": 500}]:
        app.configure(privileges)
        assert app.rotate_again()["privileges"]["applied"] is True
        assert app.key.expires_at - app.key.created_at == 30 * DAY
        assert app.key.spend_limit["threshold_amount"] == 10000


def test_limits_that_openai_does_not_know_are_reported(app, openai):
    openai.behaviour.knows_new_fields = False
    old = app.leak(openai.add_key())
    app.configure({"scopes": ["api.model.read"], "expires": "30d", "spend_limit": 100})
    credential = app.rotate(expect=3)
    assert credential["privileges"]["applied"] is False
    assert "an expiry" in credential["text"] and "a spend limit" in credential["text"]
    app.assert_replaced(old)


@pytest.mark.parametrize("rule", [{"scopes": []}, {"expires": "400d"}, {"spend_limit": 0}])
def test_a_rule_that_openai_would_misread_changes_nothing(app, cli, openai, rule):
    old = app.leak(openai.add_key())
    app.configure(rule)
    result = cli.rotate()
    assert result.code in (2, 3) and next(iter(rule)) in result.out + result.err
    app.assert_untouched(old)


def test_undocumented_scope_names_are_dropped_if_refused(app, openai):
    known = ["api.model.read", "api.model.request", "api.responses.write"]
    openai.behaviour.known_scopes = known
    app.leak(openai.add_key())
    assert app.rotate("--privileges", "workload")["privileges"]["applied"] is True
    assert app.key.scopes == known


def test_scopes_that_no_request_can_test_are_confirmed_by_the_log(app, openai):
    writes = ["api.model.request", "api.responses.write", "api.files.write", "api.batch.write"]
    app.leak(openai.add_key(scopes=["api.all.read", *writes]))
    assert app.rotate("--privileges", "keep")["privileges"]["applied"] is True
    openai.organization.audit_logging = False
    assert app.rotate_again("--privileges", "keep")["privileges"]["applied"] is False


def test_scopes_that_are_not_enforced_are_not_called_applied(app, openai):
    openai.behaviour.enforces_scopes = False
    app.leak(openai.add_key())
    assert app.rotate("--privileges", "workload", expect=3)["privileges"]["applied"] is False


@pytest.mark.parametrize("profile", ["workload", "read-only"])
def test_a_profile_that_an_admin_key_cannot_take_is_not_applied(app, openai, profile):
    old = app.leak(openai.add_admin_key())
    assert app.rotate("--privileges", profile, expect=3)["privileges"]["applied"] is False
    app.assert_replaced(old, [openai.admin])

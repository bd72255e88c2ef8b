"""The rules that hold across stores: all or none, lost races and unreachable stores."""

import json

import pytest
from services.common import free_port

KUBERNETES = pytest.param("kubernetes_store", marks=pytest.mark.xdist_group("kubernetes"))


@pytest.fixture(params=["vault_store", KUBERNETES])
def versioned_store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def unreachable():
    """The entry of a store on a port where nothing listens."""
    return {
        "type": "vault-kv",
        "address": f"http://127.0.0.1:{free_port()}",
        "path": "elsewhere",
        "token": {"command": ["echo", "a-token-for-nobody"]},
    }


@pytest.mark.sanitized
def test_a_credential_reaches_all_its_stores(
    cli, incident, openai, dotenv_store, secrets_manager, vault_store
):
    leak = incident([openai], [dotenv_store, secrets_manager, vault_store])
    result = cli.rotate(expect=0)
    leak.assert_rotated(result)
    assert len(result.credential("OPENAI_API_KEY")["stores"]) == 3


@pytest.mark.sanitized
@pytest.mark.parametrize("foreseen", [True, False], ids=["at the plan", "at the write"])
def test_one_store_that_refuses_leaves_all_as_they_were(
    cli, incident, openai, dotenv_store, secrets_manager, vault_store, foreseen
):
    stores = [dotenv_store, secrets_manager, vault_store]
    vault_store.allow("read")
    vault_store.issue_token(default_policy=foreseen)
    leak = incident([openai], stores)
    before = [store.get() for store in stores]

    result = cli.rotate(expect=1)

    credential = result.credential("OPENAI_API_KEY")
    assert (credential["state"], credential["old_live"]) == ("failed", True)
    assert vault_store.path in json.dumps(credential)
    assert bool(openai.changes) is not foreseen
    assert [store.get() for store in stores] == before
    leak.assert_untouched()


def test_a_refusing_store_holds_back_no_credential_of_another(
    cli, incident, openai, dotenv_store, vault_store
):
    vault_store.allow("read")
    vault_store.issue_token(default_policy=False)
    leak = incident([openai], [dotenv_store, vault_store])
    other = openai.create("OTHER_")
    dotenv_store.put(other)
    cli.leak({**leak.leaked, **other})

    result = cli.rotate(expect=1)

    assert result.credential("OTHER_OPENAI_API_KEY")["state"] == "rotated"
    assert openai.works(dotenv_store.get(), "OTHER_")
    leak.assert_untouched()


@pytest.mark.sanitized
def test_a_write_that_loses_a_race_is_merged_again(cli, incident, openai, versioned_store):
    with versioned_store.relay() as relay:
        leak = incident([openai], [versioned_store])
        statuses = []

        def race(request):
            if len(statuses) < 2:
                versioned_store.put({f"RIVAL_{len(statuses)}": "first"})
            reply = relay.forward(request)
            statuses.append(reply[0])
            return reply

        relay.intercept = race
        held = leak.assert_rotated(cli.rotate(expect=0))

    assert [status == 200 for status in statuses] == [False, False, True]
    assert held["RIVAL_0"] == held["RIVAL_1"] == "first"


def test_a_write_that_always_loses_is_never_forced(cli, incident, openai, vault_store):
    with vault_store.relay() as relay:
        leak = incident([openai], [vault_store])

        def race(request):
            vault_store.put({"RIVAL": str(len(relay.writes))})
            return relay.forward(request)

        relay.intercept = race
        assert cli.rotate(expect=1).states == ["failed"]

    assert vault_store.get()["RIVAL"] == str(len(relay.writes))
    leak.assert_untouched()


@pytest.mark.parametrize("took_effect", [True, False], ids=["written", "not written"])
@pytest.mark.parametrize("reply", [None, (502, b"")], ids=["no reply", "502"])
def test_a_write_in_doubt_is_settled_by_reading(
    cli, incident, openai, versioned_store, took_effect, reply
):
    with versioned_store.relay() as relay:
        leak = incident([openai], [versioned_store])

        def lose_the_reply(request):
            relay.intercept = relay.forward
            if took_effect:
                relay.forward(request)
            return reply

        relay.intercept = lose_the_reply
        leak.assert_rotated(cli.rotate(expect=0))

    assert len(relay.writes) == (1 if took_effect else 2)


def test_a_write_that_is_acknowledged_but_not_made_revokes_nothing(
    cli, incident, openai, vault_store
):
    with vault_store.relay() as relay:
        leak = incident([openai], [vault_store])
        relay.intercept = lambda request: (200, b"{}")
        assert cli.rotate(expect=1).states == ["failed"]
    leak.assert_untouched()


@pytest.mark.parametrize(
    "declared", [{}, {"variables": ["OPENAI_API_KEY"]}], ids=["undeclared", "declared"]
)
def test_an_unreachable_store_holds_the_revocation_back(
    cli, incident, openai, dotenv_store, unreachable, declared
):
    leak = incident([openai], [dotenv_store])
    leak.configure({**unreachable, **declared})

    credential = cli.rotate(expect=1).credential("OPENAI_API_KEY")

    assert (credential["state"], credential["old_live"]) == ("failed", True)
    assert "elsewhere" in json.dumps(credential)
    assert "credturn revoke" in credential["next"]
    leak.assert_untouched()

    assert cli.run("revoke", cli.report, "--yes", "--json", expect=3).states == ["revoked"]
    assert not openai.works(leak.leaked)


def test_an_unreachable_store_with_other_variables_holds_nothing_back(
    cli, incident, openai, dotenv_store, unreachable
):
    leak = incident([openai], [dotenv_store])
    leak.configure({**unreachable, "variables": ["DATABASE_URL"]})
    leak.assert_rotated(cli.rotate(expect=0))


def test_a_store_that_is_set_back_during_the_check_keeps_a_working_credential(
    cli, incident, openai, vault_store, hooks
):
    """As a controller does that syncs the store from a source which credturn does not know."""
    leak = incident([openai], [vault_store])
    leak.configure(check=hooks.command(lambda: vault_store.put(leak.leaked)))
    assert cli.rotate(expect=1).states == ["failed"]
    leak.assert_untouched()

"""What every provider must do, built in or loaded."""

import json

import pytest


@pytest.fixture
def leak(incident, any_provider, dotenv_store):
    return incident([any_provider], [dotenv_store])


def test_scan_and_plan_find_the_credential_and_change_nothing(cli, leak, any_provider):
    for command, state in (("scan", "exposed"), ("plan", "planned")):
        (found,) = cli.run(command, cli.report, "--json", expect=3).json["credentials"]
        assert (found["provider"], found["state"]) == (any_provider.config()["type"], state)
    assert found["principal"]
    assert found["old_live"] is True
    leak.assert_untouched()


@pytest.mark.sanitized
def test_rotates_once_with_proof_and_again_when_the_replacement_leaks(cli, leak, dotenv_store):
    result = cli.rotate(expect=0)
    held = leak.assert_rotated(result)
    (credential,) = result.json["credentials"]
    assert credential["old_live"] is False
    assert credential["proof"]

    assert cli.rotate(expect=0).states == ["already-dead"]
    assert dotenv_store.get() == held

    leak.leaked = {name: held[name] for name in leak.leaked}
    cli.leak(leak.leaked)
    leak.assert_rotated(cli.rotate(expect=0))

    assert json.dumps(credential["proof"]) in cli.run("log", "export", expect=0).out
    cli.run("log", "verify", expect=0)
    kept = b"".join(path.read_bytes() for path in cli.state.rglob("*") if path.is_file())
    assert not [secret for secret in cli.secrets if secret.encode() in kept]


@pytest.mark.sanitized
def test_a_failed_check_withdraws_the_replacement(cli, leak, any_provider, dotenv_store, hooks):
    offered = []

    def check():
        held = dotenv_store.get()
        if held != before:
            offered.append((held, any_provider.works(held)))
        return held == before

    before = dotenv_store.get()
    leak.configure(check=hooks.command(check))
    (credential,) = cli.rotate(expect=1).json["credentials"]

    assert (credential["state"], credential["old_live"]) == ("failed", True)
    leak.assert_untouched()
    assert offered
    for held, worked in offered:
        assert worked
        assert not any_provider.works(held)


def test_a_run_killed_after_delivery_is_resumed(cli, leak, hooks):
    running = []
    leak.configure(check=hooks.command(lambda: running and running.pop().kill()))
    process = cli.start("rotate", cli.report, "--yes")
    running.append(process)
    assert cli.finish(process).code == -9

    leak.assert_rotated(cli.run("resume", "--json", expect=0))


def test_revoke_first_ends_with_a_working_replacement(cli, leak):
    leak.assert_rotated(cli.rotate("--revoke-first", expect=0))


def test_revoke_leaves_no_credential(cli, leak, any_provider, dotenv_store):
    assert cli.run("revoke", cli.report, "--yes", "--json", expect=3).states == ["revoked"]
    assert not any_provider.works(leak.leaked)
    assert leak.live_counts() == [0]
    # The store still holds it, which is open work until someone takes it out.
    cli.run("status", expect=3)
    dotenv_store.put(dict.fromkeys(leak.leaked, ""))
    cli.run("status", expect=0)


def test_a_wrong_secret_changes_nothing(cli, leak, any_provider, dotenv_store):
    (secret, *_) = any_provider.secrets(leak.leaked)
    middle = len(secret) * 3 // 4
    guess = secret[:middle] + ("b" if secret[middle] == "a" else "a") + secret[middle + 1 :]
    guessed = {name: value.replace(secret, guess) for name, value in leak.leaked.items()}
    cli.leak(guessed)

    assert not {"rotated", "revoked"} & set(cli.rotate().states)
    leak.assert_untouched()


def test_a_protected_principal_is_refused(cli, leak):
    path = cli.folder / "credturn.yaml"
    path.write_text(json.dumps({**json.loads(path.read_text()), "protect": ["*"]}))
    assert cli.rotate(expect=3).states == ["refused"]
    leak.assert_untouched()

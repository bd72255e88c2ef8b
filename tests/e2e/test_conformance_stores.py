"""What every store must do, built in or loaded."""

import pytest


@pytest.mark.sanitized
def test_rotates_all_three_providers_and_nothing_else(
    cli, incident, any_store, openai, aws, postgres, hooks
):
    providers = [openai, aws, postgres]
    leak = incident(providers, [any_store])
    before, calls = any_store.get(), []

    def check():
        calls.append(("check", all(provider.works(leak.leaked) for provider in providers)))

    leak.configure(
        reload=hooks.command(lambda: calls.append(("reload", any_store.get()))),
        check=hooks.command(check),
    )
    after = leak.assert_rotated(cli.rotate(expect=0))

    # Once, with all three delivered and none revoked yet; and a last check after that.
    assert calls == [("reload", after), ("check", True), ("check", False)]
    assert after.keys() == before.keys()
    assert {name for name in after if after[name] != before[name]} <= leak.leaked.keys()


@pytest.mark.sanitized
def test_a_failed_check_is_rolled_back_around_an_edit(cli, incident, any_store, openai, hooks):
    leak = incident([openai], [any_store])
    before, reloaded = any_store.get(), []

    def check():
        any_store.put({"ADDED": "during the check"})
        return False

    leak.configure(
        reload=hooks.command(lambda: reloaded.append(any_store.get()["OPENAI_API_KEY"])),
        check=hooks.command(check),
    )
    result = cli.rotate("--privileges", "keep", expect=1)

    assert result.states == ["failed"]
    assert any_store.get() == {**before, "ADDED": "during the check"}
    assert [key == before["OPENAI_API_KEY"] for key in reloaded] == [False, True]
    leak.assert_untouched()


def test_an_edit_made_after_the_plan_is_kept(cli, incident, any_store, openai):
    leak = incident([openai], [any_store])
    any_store.put({"WORKERS": "2"})
    edit = {"WORKERS": "8", "ADDED": "meanwhile"}

    def edit_once(request):
        if request.changes:
            openai.before = None
            any_store.put(edit)

    openai.before = edit_once
    assert leak.assert_rotated(cli.rotate(expect=0)).items() >= edit.items()


def test_plan_writes_nothing_and_a_killed_run_is_resumed(cli, incident, any_store, openai, hooks):
    running = []
    kill = hooks.command(lambda: running and running.pop().kill())
    leak = incident([openai], [any_store], reload=kill)
    (planned,) = cli.run("plan", cli.report, "--json", expect=3).json["credentials"]
    assert len(planned["stores"]) == 1
    leak.assert_untouched()

    process = cli.start("rotate", cli.report, "--yes")
    running.append(process)
    assert cli.finish(process).code == -9

    leak.assert_rotated(cli.run("resume", "--json", expect=0))

"""Runs that keep many threads busy. `make test-threads` has ThreadSanitizer watch them."""

import signal

import pytest
from dotenv import dotenv_values
from fixtures.cli import SANITIZER_EXIT
from services.common import ROOT, wait_until

pytestmark = pytest.mark.xdist_group("threads")
SUPPRESSIONS = ROOT / "tests/e2e/data/threads.supp"
EACH = 4  # credentials of each provider


class Estate:
    """Each credential has a store of its own, and every second one is also in a common store.

    The first of each provider has a check that fails, and one login is changed in place.
    """

    def __init__(self, cli, services, has_trouble=True):
        self.cli, self.credentials, stores, common = cli, [], [], {}
        cli.env["TSAN_OPTIONS"] = f"exitcode={SANITIZER_EXIT} suppressions='{SUPPRESSIONS}'"
        for at in range(EACH):
            for service in services:
                prefix = f"{service.config()['type'].upper()}{at}_"
                old, fails = service.create(prefix), has_trouble and at == 0
                cli.secrets.update(service.secrets(old, prefix))
                stores.append(self.store(prefix, old, fails))
                self.credentials.append((service, prefix, old, fails))
                common |= old if at % 2 else {}
        stores.append(self.store("common", common))
        rules = [{"variable": "POSTGRES[12]_*", "strategy": "in-place"}] * has_trouble
        cli.configure(services, stores, rules=rules)
        cli.leak({k: v for _, _, old, _ in self.credentials for k, v in old.items()})

    def store(self, name, variables, fails=False):
        path = self.cli.folder / f"{name}.env"
        path.write_text("".join(f"{key}={value}\n" for key, value in variables.items()))
        path.chmod(0o600)
        reload = ["sh", "-c", f"sleep 0.05; touch reloaded-{name}"]
        check = ["sh", "-c", f"echo checking {name}; exit {int(fails)}"]
        hooks = {"reload": reload, "check": check, "gather": "50ms"}
        return {"type": "dotenv", "path": str(path), **hooks}

    def assert_rotated(self):
        """All are, but for those whose check fails, which are as they were."""
        common = dotenv_values(self.cli.folder / "common.env")
        for service, prefix, old, fails in self.credentials:
            held = dotenv_values(self.cli.folder / f"{prefix}.env")
            assert service.works(old, prefix) == fails, prefix
            assert service.works(held, prefix), prefix
            assert all(common.get(name, value) == value for name, value in held.items()), prefix


@pytest.fixture
def services(openai, aws, postgres):
    return [openai, aws, postgres]


def test_a_leak_with_failing_checks_and_gaps(cli, services):
    estate = Estate(cli, services)
    cli.run("plan", cli.report, "--verbose", expect=3)
    cli.rotate("--verbose", expect=1)
    estate.assert_rotated()
    cli.run("status", "--verify", expect=3)


def test_a_schedule_then_a_revocation(cli, services):
    estate = Estate(cli, services, has_trouble=False)
    cli.amend(rules=[{"max_age": "1s"}])
    wait_until(lambda: set(cli.run("status", "--json").states) <= {"due", "overdue"}, "their age")
    cli.run("rotate", "--due", "--yes", expect=0)
    estate.assert_rotated()
    held = dotenv_values(cli.folder / "common.env")
    cli.run("revoke", cli.leak(held), "--yes", expect=3)
    for service, prefix, old, _ in estate.credentials:
        assert not (old.keys() <= held.keys() and service.works(held, prefix))


def test_an_interrupted_run_is_resumed(cli, services):
    estate = Estate(cli, services, has_trouble=False)
    run = cli.start("rotate", cli.report, "--yes", "--revoke-first")
    wait_until(lambda: any(cli.folder.glob("reloaded-*")), "the first reload")
    run.send_signal(signal.SIGINT)
    assert cli.finish(run).code in (0, 1)
    cli.rotate(expect=0)
    estate.assert_rotated()

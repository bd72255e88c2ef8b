"""scripts/setup, on a PATH of stand-ins, so that nothing is really installed."""

import shutil
import subprocess

import pytest
from services.common import ROOT

PRESENT = """cc make pkg-config initdb bwrap curl openssl pgbouncer redis-server node faketime
age-keygen jq git ps time systemd-analyze dpkg-shlibdeps lintian mandoc zsh fish apt-get"""
MICROMAMBA = """
while [ "$1" != -p ]; do shift; done
mkdir -p "$2/bin"
for name in python initdb postgres vault kube-apiserver etcd kubectl sops actionlint; do
    printf '#!/bin/sh\\necho cached\\n' >"$2/bin/$name"
    chmod +x "$2/bin/$name"
done
[ -z "$INTERRUPT" ]
"""


class Machine:
    def __init__(self, folder):
        self.bin, self.log, self.tools = folder / "bin", folder / "log", folder / "tools"
        self.bin.mkdir()
        for name in ("dirname", "mkdir", "rm", "chmod", "env", "flock"):
            (self.bin / name).symlink_to(shutil.which(name))
        for name in PRESENT.split():
            self.has(name)
        self.has("id", "echo 0")
        self.has("python3", "exit 1")
        self.has("micromamba", MICROMAMBA)

    def has(self, name, body=""):
        logged = name in ("apt-get", "sudo", "micromamba")
        note = f'echo {name} "$*" >>{self.log}' if logged else ""
        (self.bin / name).write_text(f"#!/bin/sh\n{note}\n{body}\n")
        (self.bin / name).chmod(0o755)

    def run(self, script, *arguments, expect=0, **env):
        self.log.write_text("")
        env |= {"PATH": str(self.bin), "CREDTURN_TOOLS": str(self.tools)}
        argv = [ROOT / "scripts" / script, *arguments]
        done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=60)
        assert done.returncode == expect, done.stderr
        self.said = done.stdout + done.stderr
        return self.log.read_text().splitlines()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_only_what_is_missing_is_installed(machine):
    assert machine.run("setup", "build") == []
    machine.has("pkg-config", '[ "$2" != jansson ]')
    update, install = machine.run("setup", "build")
    assert update.endswith(" update")
    assert install.endswith(" install libjansson-dev")
    machine.has("id", "echo 1000")
    assert machine.run("setup", "build", expect=1) == []
    assert "as root, run: apt-get install libjansson-dev" in machine.said
    machine.has("sudo")
    assert [line.split()[0] for line in machine.run("setup", "build")] == ["sudo", "sudo"]


def test_elsewhere_it_says_what_to_install(machine):
    (machine.bin / "apt-get").unlink()
    (machine.bin / "make").unlink()
    machine.run("setup", "build", expect=1)
    assert machine.said.endswith("packages:\n  make\n")


def test_environments_are_made_once(machine):
    assert len(machine.run("setup", "demo")) == 1
    assert len(machine.run("setup", "test")) == 2
    assert (machine.run("setup", "test"), machine.said) == ([], "")
    machine.run("python")
    assert machine.said == "cached\n"


def test_an_interrupted_install_is_done_again(machine):
    machine.run("setup", "demo", expect=1, INTERRUPT="yes")
    machine.run("python", expect=1)
    assert len(machine.run("setup", "demo")) == 1


def test_an_installed_python_is_used(machine):
    machine.has("python3", "echo installed")
    assert machine.run("setup", "demo") == []
    machine.run("python")
    assert machine.said == "installed\n"


def test_without_conda_the_demo_uses_pip_and_the_tests_say_what_they_need(machine):
    (machine.bin / "micromamba").unlink()
    venv = f'mkdir -p "$3/bin"; cp {machine.bin}/pip "$3/bin/python"'
    (machine.bin / "cp").symlink_to(shutil.which("cp"))
    machine.has("pip", f'[ "$2" != pip ] || echo "$*" >>{machine.log}')
    machine.has("python3", f'case $2 in venv) {venv};; "import ensurepip") ;; *) exit 1;; esac')
    (install,) = machine.run("setup", "demo")
    assert install.startswith("-m pip install -q moto[server] ")
    machine.run("setup", "test")
    assert "will be skipped" in machine.said
    machine.run("setup", "test", expect=1, CI="true")
    assert "micromamba is a single program" in machine.said
    assert "://" not in machine.said


def test_an_unknown_job(machine):
    assert machine.run("setup", "everything", expect=2) == []

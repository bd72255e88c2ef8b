"""A new secret does not go into a file that git would publish, or unnoticed into a public one."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from test_files import APP_USER, needs_root

KEY = "OPENAI_API_KEY"
pytestmark = pytest.mark.sanitized


class Deployment:
    """A leaked key in a file of a folder that can be made a repository."""

    def __init__(self, cli, openai):
        self.cli, self.openai = cli, openai
        self.old = openai.create()
        self.root = cli.folder / "my repo"
        cli.leak(self.old)
        cli.secrets.add(self.old[KEY])
        self.move_to(self.root / "config" / "[prod].env")

    def move_to(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        self.cli.env_file = path
        self.cli.deploy(self.old)
        self.configure()

    def configure(self, **more):
        self.cli.configure([self.openai], [self.cli.dotenv(reload="none", **more)])

    def git(self, *arguments, folder=None):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        command = ["git", *who, "-C", folder or self.root, *arguments]
        subprocess.run(command, env=self.cli.env, check=True, capture_output=True)

    def commit(self):
        self.git("init")
        self.git("add", "--all")
        self.git("commit", "--message", "First")

    def refused(self):
        """Gives the command that credturn advises."""
        found = self.cli.rotate(expect=3).credential(KEY)
        assert found["state"] == "refused" and "git tracks" in found["error"]
        assert self.cli.deployed() == self.old
        assert self.openai.works(self.old) and self.openai.live_count(self.old) == 1
        return re.search("`(git .* rm --cached .*?)`", found["next"])[1]

    def follow(self, command):
        subprocess.run(["sh", "-c", command], env=self.cli.env, check=True, capture_output=True)

    def rotated(self, expect=0):
        found = self.cli.rotate(expect=expect).credential(KEY)
        assert self.openai.works(self.cli.deployed()) and not self.openai.works(self.old)
        return found


@pytest.fixture
def app(cli, openai):
    return Deployment(cli, openai)


def in_work_tree(app):
    app.git("worktree", "add", app.cli.folder / "linked")
    app.move_to(app.cli.folder / "linked" / app.cli.env_file.relative_to(app.root))


def in_submodule(app):
    outer = app.cli.folder / "outer"
    outer.mkdir()
    app.git("init", folder=outer)
    app.git("-c", "protocol.file.allow=always", "submodule", "add", app.root, "sub", folder=outer)
    app.move_to(outer / "sub" / app.cli.env_file.relative_to(app.root))


def behind_links(app):
    (app.cli.folder / "current").symlink_to(app.cli.env_file.parent)
    link = app.cli.folder / "link.env"
    link.symlink_to(Path("current") / app.cli.env_file.name)
    app.move_to(link)


@pytest.mark.parametrize("arrange", [lambda app: None, in_work_tree, in_submodule, behind_links])
def test_a_tracked_file_is_refused_until_the_advice_is_followed(app, arrange):
    app.commit()
    arrange(app)
    app.follow(app.refused())
    app.rotated()


def test_git_variables_of_the_caller_do_not_hide_it(app):
    app.commit()
    app.cli.env |= dict.fromkeys(["GIT_DIR", "GIT_INDEX_FILE"], str(app.cli.folder / "none"))
    app.refused()


@needs_root
def test_another_users_repository_counts_and_runs_nothing(app):
    app.commit()
    ran = app.cli.folder / "ran"
    (app.root / ".gitattributes").write_text("*.env filter=tidy\n")
    for setting in ("core.fsmonitor", "core.pager", "filter.tidy.clean"):
        app.git("config", setting, f"touch {ran}; cat")
    for path in [app.root, *app.root.rglob("*")]:
        os.lchown(path, APP_USER, APP_USER)
    app.refused()
    assert not ran.exists()


def test_a_filter_that_encrypts_counts_once_it_is_set_up(app):
    (app.root / ".gitattributes").write_text("config/** filter=git-crypt diff=git-crypt\n")
    app.commit()
    app.refused()
    app.git("config", "filter.git-crypt.clean", "git-crypt clean")
    app.rotated()


def test_a_tracked_link_to_an_untracked_file_passes(app):
    link = app.cli.env_file
    link.symlink_to(link.rename(app.cli.folder / "real.env"))
    app.commit()
    app.rotated()


def test_revoke_does_not_ask_git(app):
    app.commit()
    assert app.cli.run("revoke", app.cli.report, "--yes", "--json").states == ["revoked"]
    assert not app.openai.works(app.old)


def test_a_work_tree_that_git_cannot_be_asked_about_is_open(app):
    app.commit()
    app.cli.env["PATH"] = str(app.cli.folder / "home")
    (work,) = app.rotated(expect=3)["open_work"]
    assert "cannot ask git" in work and "ls-files" in work


@pytest.fixture
def public():
    """A folder that every user can enter, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


def test_a_file_that_every_user_can_read_is_open_until_chmod(app, public):
    app.move_to(public / "it's.env")
    app.cli.env_file.chmod(0o644)
    (work,) = app.rotated(expect=3)["open_work"]
    assert "every user" in app.cli.run("status", expect=3).out
    app.follow(re.search("`(chmod .*?)`", work)[1])
    assert app.cli.env_file.stat().st_mode & 0o777 == 0o640
    app.cli.run("status", expect=0)


@pytest.mark.parametrize(("folder", "file"), [(0o750, 0o644), (0o755, 0o640)])
def test_a_closed_folder_or_file_is_enough(app, public, folder, file):
    app.move_to(public / "closed" / "open" / "app.env")
    app.cli.env_file.chmod(file)
    app.cli.env_file.parent.chmod(0o755)
    (public / "closed").chmod(folder)
    app.rotated()

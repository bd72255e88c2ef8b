"""The source with the oldest and newest of what users build it with, all from conda-forge."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from services.common import BUILD, ROOT, environment
from services.server import output

pytestmark = pytest.mark.toolchains


def make(build, *arguments):
    argv = ["make", "-s", "-k", f"-j{os.cpu_count()}", "-C", ROOT, f"BUILD={build}"]
    output(*argv, "WERROR=-Werror", *arguments, env={"PATH": os.environ["PATH"]})


def machine():
    return output("cc", "-dumpmachine").strip()


def demo(build):
    """It checks its own claims, by logging in to each service."""
    output(sys.executable, "-m", "demo.story", env={**os.environ, "CREDTURN_BUILD": str(build)})


def gcc():
    """On the system's headers and libraries, in place of those that it came with."""
    (program,) = environment("gcc").glob("bin/*-linux-gnu-gcc")
    folders = f"-isystem /usr/include/{machine()} -B/usr/lib/{machine()}"
    return f"{program} --sysroot=/ {folders} -Wl,-rpath-link,/usr/lib/{machine()}"


def clang():
    return f"{environment('clang')}/bin/clang --no-default-config --sysroot=/ --target={machine()}"


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (gcc, ["CFLAGS=-O2"]),
        (gcc, ["CFLAGS=-O2 -flto=auto", "FORTIFY=-D_FORTIFY_SOURCE=3"]),
        (clang, ["CFLAGS=-O2", "FORTIFY=-D_FORTIFY_SOURCE=3"]),
        (lambda: "cc", ["CFLAGS=-O2 -flto=auto"]),
    ],
    ids=["gcc", "gcc-lto", "clang", "system-lto"],
)
def test_a_compiler(tmp_path, compiler, flags):
    make(tmp_path, f"CC={compiler()}", *flags)
    demo(tmp_path)


def test_musls_headers(tmp_path):
    """The libraries' headers are set apart, so that none of glibc's can stand in for musl's."""
    headers = tmp_path / "include"
    headers.mkdir()
    for pattern in ("curl", "openssl", "postgresql", "jansson*", "sqlite3.h", "yaml.h", "expat*"):
        for folder in (Path("/usr/include"), Path("/usr/include", machine())):
            for path in folder.glob(pattern):
                if path.is_dir():
                    shutil.copytree(path, headers / path.name, dirs_exist_ok=True)
                else:
                    shutil.copy(path, headers)
    sources = [*ROOT.glob("core/*/*.c"), *ROOT.glob("providers/*/*.c")]
    sources += [*ROOT.glob("cmd/*.c"), *ROOT.glob("kit/*.c")]
    objects = [tmp_path / path.relative_to(ROOT).with_suffix(".o") for path in sources]
    flags = f"PACKAGE_CFLAGS=-isystem {headers} -isystem {headers}/postgresql"
    make(tmp_path, f"CC={zig(tmp_path, 'musl')}", "CFLAGS=-O0", flags, *objects)
    assert all(path.exists() for path in objects)


def zig(cache, library):
    caches = f"ZIG_GLOBAL_CACHE_DIR={cache} ZIG_LOCAL_CACHE_DIR={cache}"
    return f"{caches} {environment('zig')}/bin/zig cc -target {os.uname().machine}-linux-{library}"


def copy_objects(folder):
    """The suite's own, so that only what differs is compiled again."""
    for part in ("cmd", "core", "kit", "providers"):
        shutil.copytree(BUILD / part, folder / part)


def run_tests(build, *selection):
    argv = [sys.executable, "-m", "pytest", "-q", *(f"{ROOT}/tests/e2e/{s}" for s in selection)]
    assert " skipped" not in output(*argv, env={**os.environ, "CREDTURN_BUILD": str(build)})


@pytest.mark.parametrize("name", ["libcurl-oldest", "libcurl-old", "libcurl-8.14", "libcurl-new"])
def test_a_libcurl(tmp_path, name):
    prefix = environment(name)
    (tmp_path / "include").mkdir()
    (tmp_path / "include/curl").symlink_to(prefix / "include/curl")
    # Its own OpenSSL too, unless that is 1.1, which can be loaded beside the system's.
    (tmp_path / "libcurl.so").symlink_to(prefix / "lib/libcurl.so")
    if (prefix / "lib/libcrypto.so.3").exists():
        (tmp_path / "libcrypto.so").symlink_to(prefix / "lib/libcrypto.so.3")
    libraries = f"LDFLAGS=-L{tmp_path} -Wl,-rpath,{prefix}/lib"
    copy_objects(tmp_path)
    users = [path for path in ROOT.glob("[cp]*/**/*.c") if "<curl/" in path.read_text()]
    changed = [f"--assume-new={path.relative_to(ROOT)}" for path in users]
    make(tmp_path, f"CPPFLAGS=-I{tmp_path}/include", libraries, *changed, tmp_path / "credturn")
    assert f"libcurl.so.4 => {prefix}/lib/" in output("ldd", tmp_path / "credturn")
    demo(tmp_path)
    if name == "libcurl-oldest":  # it takes a cluster's certificate authority in another way
        run_tests(tmp_path, "test_kubernetes.py")


def test_hooks_inherit_nothing_without_closefrom(tmp_path):
    """Compiled against the headers of glibc 2.31, the code is the one that musl gets."""
    headers = "PACKAGE_CFLAGS=-idirafter /usr/include"
    older = tmp_path / "older/core/process/process.o"
    make(tmp_path / "older", f"CC={zig(tmp_path, 'gnu.2.31')}", headers, "CFLAGS=-O2", older)
    assert "closefrom" not in output("nm", older)
    copy_objects(tmp_path)
    shutil.copy(older, tmp_path / "core/process")
    make(tmp_path, tmp_path / "credturn")
    run_tests(tmp_path, "test_children.py")

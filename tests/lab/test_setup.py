# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The set-up says what went wrong, and picks up where it stopped."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from lab_process import DEADLINE

from manalab import chroot, contents, kernel, paths, tree
from manalab.errors import LabError


def test_a_tool_that_cannot_be_installed_is_named(lab, fake_programs, tmp_path):
    environment = fake_programs(
        dpkg_query=f'{shutil.which("dpkg-query")} "$@" | grep -v "^cmake "',
        apt_get="echo 'E: Unable to locate package cmake' >&2; exit 100",
        sudo="exit 1",
    )
    run = lab("libdir", env={**environment, "XDG_CACHE_HOME": str(tmp_path)}).finish()
    assert (run.status, run.stdout) == (125, b"")
    assert "cmake" in run.message.splitlines()[0]


def test_a_host_that_is_not_debian_is_told_so(lab, tmp_path):
    run = lab("libdir", env={"PATH": str(tmp_path)}).finish()
    assert run.status == 125
    assert "the lab needs Debian" in run.message


def test_a_mirror_that_refuses_is_named(lab, tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        mirror = f"http://127.0.0.1:{refusing.getsockname()[1]}/debian"
        run = lab("run", "true", env={"LAB_MIRROR": mirror, "XDG_CACHE_HOME": str(tmp_path)})
        assert run.finish().status == 125
    assert run.message.startswith("fetching Debian trixie failed")
    assert mirror in run.message
    assert not (tmp_path / "libmana/trees/current").exists()
    run.assert_nothing_is_left()


@pytest.mark.parametrize("content, words", [(None, "download failed"), ("other", "bad checksum")])
def test_a_bad_download_of_rdma_core_is_named_and_not_kept(
    lab, fake_programs, fresh_checkout, tmp_path, content, words
):
    if content:
        (tmp_path / "served").write_text(content)
    url = f"-DMANA_RDMA_CORE_URL={(tmp_path / 'served').as_uri()}"
    environment = fake_programs(cmake=f'exec {shutil.which("cmake")} "$@" {url}')
    environment["XDG_CACHE_HOME"] = str(tmp_path)
    run = lab("libdir", env=environment, checkout=fresh_checkout).finish()
    assert (run.status, run.stdout) == (125, b"")
    assert words in " ".join(run.message.split())
    assert list(tmp_path.glob("libmana/*.tar.gz*")) == []


def assert_has_our_libraries(run, checkout):
    libdir = checkout / "build/release-56.1/lib"
    assert (run.status, run.stdout.decode()) == (0, f"{libdir}\n")
    for name in ("libibverbs.so.1", "libmana-rdmav34.so", "../include/infiniband/manadv.h"):
        assert (libdir / name).is_file()
    assert (libdir / "libmana.so.1").resolve().name.startswith("libmana.so.1.100.")


def test_libdir_prints_only_the_directory_of_the_libraries(lab):
    assert_has_our_libraries(lab("libdir").finish(), paths.CHECKOUT)


@pytest.mark.long
def test_an_interrupted_build_resumes(lab, fresh_checkout):
    first = lab("libdir", checkout=fresh_checkout)
    assert first.process.stderr.readline().startswith(b"lab: configuring")
    first.process.send_signal(signal.SIGINT)
    assert first.finish().status == 130
    assert_has_our_libraries(lab("libdir", checkout=fresh_checkout).finish(), fresh_checkout)


@pytest.fixture
def empty_cache():
    """Lies beside the real one, as a tree is copied by hard links."""
    paths.cache().mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(dir=paths.cache()))
    yield home
    subprocess.run(chroot.as_root(["rm", "-rf", "--one-file-system", home]), check=True)


@pytest.fixture
def second_cache(empty_cache):
    """Starts from the real tree."""
    (empty_cache / "libmana/trees").mkdir(parents=True)
    (empty_cache / "libmana/trees/current").symlink_to(tree.ensure(contents.CORE))
    return empty_cache


@pytest.mark.long
def test_a_new_user_can_run_natively_then_the_demo_and_then_a_cluster(
    lab, fresh_checkout, empty_cache
):
    for arguments in (
        "run --native --timeout=600 -- true",
        "demo --timeout=600",
        "run --nodes=2 --module=sch-netem --timeout=600 -- labctl on 2 -- ping -c1 -W60 node1",
    ):
        run = lab(*arguments.split(), checkout=fresh_checkout,
                  env={"XDG_CACHE_HOME": str(empty_cache)})  # fmt: skip
        assert run.finish().status == 0, run.stderr


def test_a_new_tree_runs_only_the_base_systems_programs_before_its_packages_are_in(
    monkeypatch, tmp_path
):
    """A tree that has grown already has every program, and would hide a wrong order."""
    commands = []

    def note(_tree, command):
        commands.append(command)
        return ["echo", "linux-image-7.3.4+deb13-amd64"]

    monkeypatch.setattr(chroot, "inside", note)
    monkeypatch.setattr(kernel, "install", lambda *_: None)
    monkeypatch.setattr(paths, "LOGS", tmp_path)
    (tmp_path / "tmp/kernel").mkdir(parents=True)
    tree._extend(tmp_path, {*contents.CORE, "kernel:7.3", "module:7.3/sch_netem"}, set())
    installation = next(n for n, command in enumerate(commands) if "install" in command)
    assert {command[0] for command in commands[:installation]} == {"apt-get", "apt-cache", "sh"}


def test_an_interrupted_tree_resumes_and_the_one_in_use_never_changes(second_cache):
    current = second_cache / "libmana/trees/current"
    before = current.resolve()
    status_before = (before / "var/lib/dpkg/status").read_bytes()
    grow = dict(
        args=[sys.executable, "-c", "from manalab import tree; tree.ensure(['sl'])"],
        cwd=paths.CHECKOUT,
        env={**os.environ, "XDG_CACHE_HOME": str(second_cache)},
        stderr=subprocess.PIPE,
    )
    with subprocess.Popen(**grow) as first:
        assert any(line.startswith(b"lab: reading") for line in first.stderr)
        first.kill()
    assert current.resolve() == before

    subprocess.run(**grow, check=True, timeout=DEADLINE)
    assert (current / "usr/games/sl").is_file()
    assert len(list(current.parent.iterdir())) == 2
    assert not (before / "usr/games/sl").exists()
    assert (before / "var/lib/dpkg/status").read_bytes() == status_before


KERNELS = [f"linux-image-{name}-amd64" for name in ("7.3.4+deb13", "7.3.10+deb13", "7.31.1+deb13")]


def test_the_kernel_is_the_one_that_debian_recommends():
    assert kernel.choose_release("7.3", KERNELS, f"Depends: {KERNELS[0]}") == "7.3.4+deb13-amd64"


def test_the_kernel_is_the_newest_of_its_series_once_debian_has_moved_on():
    assert kernel.choose_release("7.3", KERNELS, f"Depends: {KERNELS[2]}") == "7.3.10+deb13-amd64"


def test_a_series_that_debian_dropped_is_named():
    with pytest.raises(LabError, match="do not offer Linux 6.12, only: 7.3, 7.31$"):
        kernel.choose_release("6.12", KERNELS, "")


def test_a_release_whose_modules_are_gone_is_passed_over():
    names = [*KERNELS, "linux-binary-7.3.10+deb13-amd64", "linux-binary-7.31.1+deb13-amd64",
             "linux-binary-7.3.4+deb13-amd64", "linux-modules-7.3.4+deb13-amd64"]
    assert kernel.choose_release("7.3", names, "") == "7.3.4+deb13-amd64"
    with pytest.raises(LabError, match="do not offer Linux 7.31, only: 7.3$"):
        kernel.choose_release("7.31", names, "")


@pytest.mark.long
def test_a_series_that_debian_lacks_is_refused_before_anything_is_built_or_installed(lab):
    before = tree.ensure(contents.CORE)
    run = lab("run", "--kernel", "9.99", "--package", "cowsay", "true").finish()
    assert (run.status, run.stdout) == (2, b"")
    assert re.search(r"do not offer Linux 9.99, only: 6.12, .*7.3", run.message)
    assert not re.search(rb"installing|building (provider|mana)", run.stderr)
    assert tree.current().resolve() == before

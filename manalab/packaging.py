# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Builds the .deb and .rpm files inside the Debian tree, whose libraries they are for."""

import hashlib
import re
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path

from . import chroot, cmake, host, paths, tree
from .process import Command
from .steps import Step, locked

OUTPUT = paths.BUILD / "packages"

_TOOLS = (
    "build-essential", "debhelper", "rpm", "cmake", "ninja-build", "pandoc", "pkgconf", "python3",
    "libibverbs-dev", "libjson-c-dev", "libnl-3-dev", "libnl-route-3-dev", "libpcap-dev",
    "zlib1g-dev",
)  # fmt: skip
_SOURCES = (
    "CMakeLists.txt", "COPYING.md", "COPYING.GPL2", "COPYING.OpenIB", "cmake", "debian", "redhat",
    "kernel-headers", "libibverbs", "providers", "selftest", "sim/device", "sim/vfio-user",
    "sim/wire",
)  # fmt: skip
_RELEASE = cmake.RELEASES[0]

# $1 is the tree, which stays as it is, and $2 the directory to work in.
_ENTER = """
tree=$1 work=$2
shift 2
mount --bind "$tree" "$tree"
mount -o remount,bind,ro "$tree"
mount --bind "$work" "$tree/mnt"
mount -t tmpfs tmpfs "$tree/tmp"
mount -t tmpfs tmpfs "$tree/var/tmp"
mount --rbind /dev "$tree/dev"
mount --rbind /proc "$tree/proc"
exec chroot "$tree" env --chdir=/mnt HOME=/tmp "$@"
"""


def in_tree(packages: tuple[str, ...], directory: Path, command: Command) -> Command:
    """The command, run in a tree that has the packages, with the directory as /mnt."""
    return chroot.as_root(["sh", "-ec", _ENTER, "sh", tree.ensure(packages), directory, *command])


def rdma_core_tarball(release: str) -> Path:
    host.require(["cmake"])
    script = paths.CHECKOUT / "cmake/Download.cmake"
    step = Step(f"fetching rdma-core {release}", quiet=True)
    return Path(step.output(["cmake", f"-DMANA_RDMA_CORE={release}", "-P", script]).rstrip("\n"))


def _source_digest() -> str:
    digest = hashlib.sha256()
    for name in _SOURCES:
        top = paths.CHECKOUT / name
        for file in [top] if top.is_file() else sorted(top.rglob("*")):
            if file.is_file():
                digest.update(bytes(file.relative_to(paths.CHECKOUT)) + b"\0" + file.read_bytes())
    return digest.hexdigest()


def _write_sources(work: Path) -> str:
    """Writes the two tarballs, under the names that the spec file has. Returns our own's stem."""
    changelog = (paths.CHECKOUT / "debian/changelog").read_text()
    stem = "libmana-" + re.split("[()]", changelog)[1]
    with tarfile.open(work / f"{stem}.tar.gz", "w:gz") as tarball:
        for name in _SOURCES:
            tarball.add(paths.CHECKOUT / name, f"{stem}/{name}")
    shutil.copy(rdma_core_tarball(_RELEASE), work / f"rdma-core-{_RELEASE}.tar.gz")
    return stem


def _debuild(stem: str) -> Command:
    script = 'tar --no-same-owner -xf "$1.tar.gz" && cd "$1" && dpkg-buildpackage -b --no-sign'
    source = f"MANA_RDMA_CORE=/mnt/rdma-core-{_RELEASE}.tar.gz"
    return [source, "DEB_BUILD_OPTIONS=noautodbgsym terse", "sh", "-c", script, "sh", stem]


def _rpmbuild(stem: str) -> Command:
    macros = ("_topdir /tmp/rpm", "_sourcedir /mnt", "_rpmdir /mnt", "debug_package %{nil}")
    defines = [word for macro in macros for word in ("--define", macro)]
    # RPM's database knows nothing of what dpkg installed.
    return ["rpmbuild", "-tb", "--nodeps", *defines, f"{stem}.tar.gz"]


_BUILDERS: dict[str, Callable[[str], Command]] = {"deb": _debuild, "rpm": _rpmbuild}
FORMATS = tuple(_BUILDERS)


def build(kind: str) -> list[Path]:
    """Returns the packages of one of FORMATS, which are built again if a source has changed."""
    work = OUTPUT / kind
    stamp = work / "source-digest"
    with locked(OUTPUT / f"{kind}.lock", f"building the .{kind} files"):
        digest = _source_digest()
        if not stamp.exists() or stamp.read_text() != digest:
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir(parents=True)
            command = in_tree(_TOOLS, work, _BUILDERS[kind](_write_sources(work)))
            Step(f"building the .{kind} files").run(command)
            stamp.write_text(digest)
    return sorted(work.rglob(f"*.{kind}"))


def distribution_debs(*names: str) -> list[Path]:
    """Debian's own packages of these names, as the tree's package lists have them."""
    work = OUTPUT / "distribution"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    download = ["apt-get", "-oDir::Cache=/tmp", "download", *names]
    Step("fetching " + " ".join(names), quiet=True).run(in_tree(names, work, download))
    return sorted(work.glob("*.deb"))

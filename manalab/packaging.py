# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Builds the .deb and .rpm files inside the Debian tree, and an archive from the .deb files."""

import hashlib
import re
import shutil
import tarfile
import tempfile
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
    "inspect", "kernel-headers", "libibverbs", "providers", "selftest", "sim/device",
    "sim/vfio-user", "sim/wire",
)  # fmt: skip
_RELEASE = cmake.RELEASES[0]
# The user's CC, CFLAGS and the like are about the host's tools.
_CLEAN = ("env", "--ignore-environment", "PATH=/usr/sbin:/usr/bin", "HOME=/tmp", "LC_ALL=C")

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


def _stem() -> str:
    changelog = (paths.CHECKOUT / "debian/changelog").read_text()
    return "libmana-" + re.split("[()]", changelog)[1]


def _write_sources(work: Path) -> str:
    """Writes the two tarballs, under the names that the spec file has. Returns our own's stem."""
    stem = _stem()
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
FORMATS = (*_BUILDERS, "tar")


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Readable by all, whoever built it and with whatever umask."""
    mode = 0o755 if member.mode & 0o100 else 0o644
    member.uid, member.gid, member.uname, member.gname, member.mode = 0, 0, "root", "root", mode
    return member


def _archive() -> Path:
    """The very library and tools of the .deb files, beside the script that runs the self-test."""
    debs = [deb for deb in build("deb") if deb.name.startswith(("libmana1_", "mana-"))]
    archive = OUTPUT / f"{_stem()}-x86_64.tar.gz"
    with tempfile.TemporaryDirectory(dir=OUTPUT) as scratch:
        root = Path(scratch)
        for deb in debs:
            Step(f"unpacking {deb.name}", quiet=True).run(["dpkg-deb", "--extract", deb, root])
        members = {
            "check-mana": paths.CHECKOUT / "tarball/check-mana",
            "bin": root / "usr/bin",
            "lib": root / tree.LIBRARIES,
            "ucx.env": root / "usr/share/libmana/ucx.env",
            **{licence.name: licence for licence in sorted(paths.CHECKOUT.glob("COPYING.*"))},
        }
        with tarfile.open(root / "draft", "w:gz") as tarball:
            for name, source in members.items():
                tarball.add(source, f"{_stem()}/{name}", filter=_anonymous)
        return (root / "draft").replace(archive)


def build(kind: str) -> list[Path]:
    """Returns the packages of one of FORMATS, which are built again if a source has changed."""
    if kind == "tar":
        return [_archive()]
    work = OUTPUT / kind
    stamp = work / "source-digest"
    with locked(OUTPUT / f"{kind}.lock", f"building the .{kind} files"):
        digest = _source_digest()
        if not stamp.exists() or stamp.read_text() != digest:
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir(parents=True)
            command = in_tree(_TOOLS, work, [*_CLEAN, *_BUILDERS[kind](_write_sources(work))])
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

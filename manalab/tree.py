# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The Debian tree, which holds both QEMU and the guest's root file system.

A finished tree never changes. To add to it, the lab makes a copy out of hard links, works on that,
and then points `current` at it. So an interrupted step costs only itself, and guests that are
running keep the tree that they booted from.
"""

import contextlib
import fcntl
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import chroot, contents, host, kernel, paths
from .errors import LabError
from .process import Command
from .steps import Step, locked

LIBRARIES = "usr/lib/x86_64-linux-gnu"
_MANIFEST = "etc/lab-contents"
_ARCHIVES = "/var/cache/apt/archives"
_APT = ("apt-get", "-q", "-y", "--no-install-recommends")
_SETTINGS = {
    "etc/apt/apt.conf.d/lab": 'APT::Sandbox::User "root";\nAcquire::Languages "none";\n'
    'Acquire::Retries "2";\nAPT::Keep-Downloaded-Packages "true";\nDpkg::Use-Pty "false";\n',
    # QEMU has a vfio-user client from 10.1 on.
    "etc/apt/preferences.d/lab": "Package: src:qemu src:seabios\n"
    f"Pin: release n={contents.BACKPORTS}\nPin-Priority: 990\n",
    "usr/sbin/policy-rc.d": "#!/bin/sh\nexit 101\n",
}
_DPKG_OPTIONS = ("force-unsafe-io", "path-exclude=/usr/share/locale/*")
# Programs rewrite files of /etc and /var in place, so only the rest can be shared.
_COPY = """
mkdir "$2"
cd "$1"
for name in *; do
    case $name in
    etc | var) cp -a "$name" "$2" ;;
    dev) mkdir "$2/dev" ;;
    *) cp -al "$name" "$2" ;;
    esac
done
"""


def _home() -> Path:
    return paths.cache() / "trees"


def current() -> Path:
    """A path that follows the tree as it grows, for builds to refer to."""
    return _home() / "current"


def program(tree: Path, path: str) -> Command:
    """The command that runs one of the tree's programs on the host, with no chroot."""
    libraries = tree / LIBRARIES
    return [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries, tree / path]


def _entries(tree: Path) -> set[str]:
    try:
        return set((tree / _MANIFEST).read_text().split())
    except FileNotFoundError:
        return set()


def _bootstrap(draft: Path) -> None:
    step = Step(f"fetching Debian {contents.SUITE}")
    mirror = os.environ.get("LAB_MIRROR")
    step.run(chroot.as_root([
        "mmdebstrap", "--mode=root", "--variant=apt", "--verbose", "--skip=cleanup/apt/lists",
        *(f"--dpkgopt={option}" for option in _DPKG_OPTIONS),
        contents.SUITE, draft, *([mirror] if mirror else []),
    ]))  # fmt: skip
    sources = draft / "etc/apt/sources.list"
    first = sources.read_text().splitlines()[0]
    with sources.open("a") as file:
        print(first.replace(f" {contents.SUITE} ", f" {contents.BACKPORTS} "), file=file)
    for name, text in _SETTINGS.items():
        (draft / name).write_text(text)
    (draft / "usr/sbin/policy-rc.d").chmod(0o755)


def _unpack(step: Step, draft: Path, packages: list[str], target: str) -> None:
    script = f"""
        target=$1
        shift
        cd {_ARCHIVES}
        apt-get -q download "$@"
        for name; do
            version=$(apt-cache show --no-all-versions "$name" | sed -n 's/^Version: //p')
            dpkg-deb --extract "$name"_"$(echo "$version" | sed s/:/%3a/)"_*.deb "$target"
        done
    """
    step.run(chroot.inside(draft, ["sh", "-ec", script, "sh", target, *packages]))


def _kernel_packages(draft: Path, series: str) -> tuple[str, list[str]]:
    """The release that stands for a series, and its packages."""
    step = Step(f"looking for Linux {series}", quiet=True)
    names = step.output(chroot.inside(draft, ["apt-cache", "pkgnames", "linux-"])).split()
    metapackage = step.output(chroot.inside(draft, ["apt-cache", "show", "linux-image-amd64"]))
    release = kernel.choose_release(series, names, metapackage)
    return release, kernel.packages(release, names)


def _of_kind(kind: str, entries: set[str]) -> list[str]:
    return sorted(entry.split(":")[-1] for entry in entries if entry.rpartition(":")[0] == kind)


def _modules(entries: set[str]) -> dict[str, list[str]]:
    """The added modules of each series that has any."""
    modules: dict[str, list[str]] = {}
    for entry in _of_kind("module", entries):
        series, _, name = entry.partition("/")
        modules.setdefault(series, []).append(name)
    return modules


def _add_kernel(
    draft: Path, series: str, release: str, packages: list[str], modules: list[str]
) -> None:
    _unpack(Step(f"fetching Linux {series}"), draft, packages, "/tmp/kernel")
    kernel.install(draft / "tmp/kernel", draft, series, release, modules)
    shutil.rmtree(draft / "tmp/kernel")


def read_package_lists(draft: Path) -> None:
    Step("reading Debian's package lists").run(
        chroot.inside(draft, [*_APT, "--error-on=any", "update"])
    )


def install(step: Step, draft: Path, packages: list[str]) -> None:
    step.run(chroot.inside(draft, [*_APT, "install", *packages]))


def _extend(draft: Path, entries: set[str], present: set[str]) -> None:
    read_package_lists(draft)
    # First, so that a series or a module which Debian lacks is refused before anything is
    # installed. A module brings its whole kernel again, as Debian may have a newer one by now.
    releases = []
    for series in sorted({*_of_kind("kernel", entries), *_modules(entries)}):
        release, packages = _kernel_packages(draft, series)
        _add_kernel(draft, series, release, packages, _modules(entries | present).get(series, []))
        releases.append(release)
    if installed := _of_kind("", entries):
        install(Step(f"installing {len(installed)} packages for the guest"), draft, installed)
    if unpacked := _of_kind("unpack", entries):
        _unpack(Step("unpacking " + " ".join(unpacked)), draft, unpacked, "/")
    # Last, as a new tree has no depmod until its packages are installed.
    for release in releases:
        Step(f"indexing the modules of {release}", quiet=True).run(
            chroot.inside(draft, ["depmod", release])
        )


def _publish(draft: Path, entries: set[str]) -> None:
    (draft / _MANIFEST).write_text("".join(f"{entry}\n" for entry in sorted(entries)))
    tree = draft.rename(_home() / str(time.time_ns()))
    link = _home() / "next"
    link.unlink(missing_ok=True)
    link.symlink_to(tree.name)
    link.replace(current())


def _remove_unused() -> None:
    """Removes what an interrupted lab left, and older trees that no guest still runs from."""
    for tree in _home().iterdir():
        if tree.is_symlink() or tree == current().resolve():
            continue
        descriptor = os.open(tree, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            continue
        else:
            remove: Command = ["rm", "-rf", "--one-file-system", tree]
            Step("removing an old tree", quiet=True).run(chroot.as_root(remove))
        finally:
            os.close(descriptor)


def _lock() -> contextlib.AbstractContextManager[None]:
    return locked(paths.cache() / "trees.lock", "building the Debian tree")


def _new_draft() -> Path:
    """A copy of the current tree, which is made first if there is none."""
    host.require(host.TREE + (host.UNPRIVILEGED_TREE if os.geteuid() else ()))
    chroot.check_namespaces()
    _home().mkdir(exist_ok=True)
    _remove_unused()
    draft = _home() / "draft"
    if not current().exists():
        _bootstrap(draft)
        _publish(draft, set())
    copy: Command = ["sh", "-ec", _COPY, "sh", current(), draft]
    Step("copying the tree", quiet=True).run(chroot.as_root(copy))
    return draft


def _add(entries: set[str]) -> None:
    draft = _new_draft()
    present = _entries(current())
    _extend(draft, entries, present)
    _publish(draft, entries | present)
    _remove_unused()


def renew_kernel(series: str) -> None:
    """Replaces the series' kernel with the release that Debian offers now."""
    with _lock():
        _add({f"kernel:{series}"})


@contextlib.contextmanager
def scratch_copy() -> Iterator[Path]:
    """A copy of the tree to install tools in, which no guest will see."""
    with _lock():
        try:
            yield _new_draft()
        finally:
            _remove_unused()


def ensure(entries: Iterable[str]) -> Path:
    """Returns a tree with these entries of `contents`. It stays until this process ends."""
    wanted = set(entries)
    if os.uname().machine != "x86_64" or sys.platform != "linux":
        raise LabError("guests need an x86-64 Linux host")
    while True:
        if not wanted <= _entries(current()):
            with _lock():
                if lacking := wanted - _entries(current()):
                    _add(lacking)
        tree = current().resolve()
        # Left open, as the lock lasts as long as the descriptor.
        fcntl.flock(os.open(tree, os.O_RDONLY), fcntl.LOCK_SH)
        if wanted <= _entries(tree):
            return tree

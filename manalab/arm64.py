# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The arm64 cross-build, whose tests run under qemu-user."""

import os
import platform
from pathlib import Path

from . import chroot, cmake, host, paths
from .steps import Step, locked

OBJDUMP = "aarch64-linux-gnu-objdump"

_HOST_PACKAGES = ("gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross", "qemu-user")
_LIBRARIES = (
    "libc6-dev", "libnl-3-dev", "libnl-route-3-dev", "libcmocka-dev", "libjson-c-dev",
    "libpcap-dev", "zlib1g-dev",
)  # fmt: skip
# The libraries must be no newer than the cross-compiler's C library.
_OLDEST_SUITE = "bookworm"


def _suite() -> str:
    system = platform.freedesktop_os_release()
    on_debian = system["ID"] == "debian"
    return system.get("VERSION_CODENAME", _OLDEST_SUITE) if on_debian else _OLDEST_SUITE


def _make_links_relative(root: Path) -> None:
    """The linker would follow an absolute link out of the sysroot."""
    for link in root.rglob("*.so*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent.resolve()))


def _sysroot() -> Path:
    """Unpacks Debian's arm64 libraries into the cache, so that the host's dpkg is left alone."""
    root = paths.cache() / f"arm64-{_suite()}"
    with locked(paths.cache() / "arm64.lock", "fetching the arm64 libraries"):
        if not root.exists():
            host.require(host.TREE + (host.UNPRIVILEGED_TREE if os.geteuid() else ()))
            draft = root.with_suffix(".draft")
            mirror = os.environ.get("LAB_MIRROR")
            step = Step("fetching the arm64 libraries")
            step.run(chroot.as_root(["rm", "-rf", "--one-file-system", draft]))
            step.run(chroot.as_root([
                "mmdebstrap", "--mode=root", "--variant=extract", "--architectures=arm64",
                "--skip=check/qemu", "--include=" + ",".join(_LIBRARIES),
                _suite(), draft, *([mirror] if mirror else []),
            ]))  # fmt: skip
            _make_links_relative(draft)
            draft.rename(root)
    return root


def variant() -> cmake.Variant:
    host.require(_HOST_PACKAGES)
    options = (
        f"CMAKE_TOOLCHAIN_FILE={paths.CHECKOUT}/cmake/aarch64.toolchain.cmake",
        f"CMAKE_SYSROOT={_sysroot()}",
        f"MANA_RDMA_CORE={cmake.RELEASES[-1]}",
        "MANA_SIM=ON",
        "MANA_TESTS=ON",
        "MANA_MAN_PAGES=OFF",
    )
    return cmake.Variant("arm64", options)

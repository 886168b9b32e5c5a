# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A stack is a provider and the libibverbs under it. A program's library path alone chooses it."""

import functools
from dataclasses import dataclass
from pathlib import Path

from . import cmake, tree

PROVIDERS = ("ours", "stock")
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
_DEBIAN_RELEASE = cmake.RELEASES[0]
_DEBIAN_LIBRARIES = Path("/") / tree.LIBRARIES
# Where guest/setup.sh puts the link to Debian's provider.
_DEBIAN_PROVIDER = Path("/run/lab/stock")


@dataclass(frozen=True)
class Stack:
    provider: str = PROVIDERS[0]
    rdma_core: str = _DEBIAN_RELEASE

    def __str__(self) -> str:
        return f"{self.provider}-{self.rdma_core}"


def libdir(stack: Stack) -> Path:
    """Builds the stack, and returns the directory with its libibverbs and its provider."""
    variant = cmake.release(stack.rdma_core)
    if stack.provider == "ours":
        return variant.build("provider") / "lib"
    return variant.build("stock") / "stock/lib"


def _provider_alone(libraries: Path) -> Path:
    """A directory of links to the provider, without the libibverbs that stands beside it."""
    directory = libraries.parent / "provider-only"
    directory.mkdir(exist_ok=True)
    for library in libraries.glob("libmana*.so*"):
        try:
            (directory / library.name).symlink_to(f"../lib/{library.name}")
        except FileExistsError:
            continue
    return directory


def _library_path(stack: Stack) -> tuple[Path, ...]:
    if stack.rdma_core != _DEBIAN_RELEASE:
        # Debian's ibv_devinfo uses private symbols of its own release.
        return libdir(stack), cmake.release(stack.rdma_core).build("peers", "ibv_devinfo") / "lib"
    # Naming Debian's directory puts its libibverbs ahead of any run path in the program.
    if stack.provider == "stock":
        return _DEBIAN_PROVIDER, _DEBIAN_LIBRARIES
    return _provider_alone(libdir(stack)), _DEBIAN_LIBRARIES


@functools.cache
def guest_environment(stack: Stack) -> dict[str, str]:
    """Builds what a guest needs of the stack, and returns the variables that select it."""
    programs = cmake.release(stack.rdma_core).directory / "bin"
    return {
        "LD_LIBRARY_PATH": ":".join(map(str, _library_path(stack))),
        "PATH": f"{programs}:{SYSTEM_PATH}",
    }

# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Compiles the tests' C programs with the host's compiler, against the guest's libraries."""

import functools
from pathlib import Path

from .. import contents, paths, tree
from ..steps import Step, locked

SOURCES = paths.CHECKOUT / "tests/guest/programs"

_DPDK_LIBRARIES = ("eal", "ethdev", "mbuf", "mempool", "ring", "net", "log", "kvargs")


def compiler_flags(root: Path) -> list[str]:
    """For any such program, so that clang-tidy needs no list of them."""
    return [
        f"--sysroot={root}", "-std=gnu11", "-O2", "-g", "-Wall", "-Wextra", "-Werror",
        "-Wno-unused-parameter", "-march=corei7", "-pthread", f"-I{paths.CHECKOUT}/selftest",
        "-isystem", f"{root}/usr/include/dpdk",
        "-isystem", f"{root}/usr/include/x86_64-linux-gnu/dpdk",
        "-isystem", f"{root}/{tree.LIBRARIES}/openmpi/include",
    ]  # fmt: skip


@functools.cache
def compile_program(*sources: str) -> Path:
    """Links verbs, rdma_cm, DPDK, MPI or UCX, as it needs. The first source names the program."""
    root = tree.ensure(contents.FULL)
    libraries = root / tree.LIBRARIES
    program = paths.BUILD / "guest-programs" / Path(sources[0]).stem
    draft = program.with_suffix(".draft")
    with locked(program.with_suffix(".lock"), f"compiling {program.name}"):
        Step(f"compiling {program.name}", quiet=True).run([
            "gcc", *compiler_flags(root), "-o", draft, *(SOURCES / name for name in sources),
            f"-B{libraries}", f"-L{libraries}", "-Wl,--as-needed,--allow-shlib-undefined",
            "-libverbs", "-lrdmacm", "-l:libmpi.so.40", "-lucp", "-lucs", "-lm",
            *(f"-lrte_{name}" for name in _DPDK_LIBRARIES),
        ])  # fmt: skip
        # A guest of another lab may be running the old file.
        return draft.replace(program)

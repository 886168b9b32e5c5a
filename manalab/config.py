# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a guest is made of. Two equal configurations can share a boot."""

from dataclasses import dataclass
from pathlib import Path

from . import contents

MAX_NODES = 8


@dataclass(frozen=True)
class Config:
    kernel: str = contents.KERNELS[0]
    # That many guests with an adapter each. None is the default guest, which has two.
    nodes: int | None = None
    ports: int = 1  # of each adapter
    # Kernel modules to load, besides the adapters' drivers.
    modules: tuple[str, ...] = ()
    # Options of manasim, such as "--set=NAME=VALUE" and "--loss=5".
    model_options: tuple[str, ...] = ()
    pcap: Path | None = None
    # Entries of `contents` for the Debian tree, the kernel apart.
    packages: tuple[str, ...] = contents.FULL
    # Host directories that the guest may write to. The checkout is always there to read.
    shares: tuple[Path, ...] = ()
    # Leaves Debian's files as they are, and sets no library path.
    pristine: bool = False
    memory_mib: int = 2048
    kvm: bool = False

    @property
    def series(self) -> str:
        """That of Debian's kernel, without the name of a patch."""
        return self.kernel.partition("-")[0]

    @property
    def tree_entries(self) -> list[str]:
        lacking = (name for name in self.modules if name not in contents.MODULES)
        modules = (f"module:{self.series}/{name}" for name in lacking)
        return [*self.packages, f"kernel:{self.series}", *modules]

    @property
    def adapters(self) -> int:
        return self.nodes or 2

    @property
    def has_rnic(self) -> bool:
        return not any("rdma=no" in option for option in self.model_options)

# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a guest is made of. Two equal configurations can share a boot."""

from dataclasses import dataclass
from pathlib import Path

from . import contents


@dataclass(frozen=True)
class Config:
    kernel: str = contents.KERNELS[0]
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
    def tree_entries(self) -> list[str]:
        return [*self.packages, f"kernel:{self.kernel}"]

    @property
    def has_rnic(self) -> bool:
        return not any("rdma=no" in option for option in self.model_options)

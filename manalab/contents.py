# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the Debian tree holds. It grows by entries, and the lab adds only those that it lacks.

An entry is a package to install, "unpack:PACKAGE" for a package's files without its dependencies,
"kernel:SERIES", or "module:SERIES/NAME" for a module that MODULES lacks.
"""

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
# Those that the tests run on, the default first. Any other series that Debian offers can be named.
KERNELS = ("7.3", "6.12", "6.17")
# Debian's kernel of that series, with a mana_ib that the lab builds with the patch in kernel/.
UD_KERNEL = "7.3-ud"
# The suite's own kernel. Its backports are all newer.
OLDEST_KERNEL = "6.12"

# dpdk-dev has dpdk-testpmd, but depends on every driver, and DPDK loads all that it finds: some
# 200 libraries at each start. So it is only unpacked, beside the libraries that testpmd links.
_DPDK_LIBRARIES = (
    "net-mana", "mempool-ring", "bus-vdev", "bitratestats", "bpf", "cmdline", "gro", "gso",
    "latencystats", "metrics", "pdump", "net-bnxt", "net-bond", "net-dpaa", "net-i40e",
    "net-iavf", "net-ice", "net-ixgbe", "net-mlx5-", "crypto-scheduler",
)  # fmt: skip

# Enough for the demo.
CORE = (
    "qemu-system-x86", "virtiofsd", "busybox-static", "kmod", "iproute2", "python3",
    "ibverbs-utils", "ibverbs-providers", "rdmacm-utils", "perftest",
    "dpdk", "unpack:dpdk-dev", "libjansson4", "libpcap0.8t64",
    *(f"librte-{name}25" for name in _DPDK_LIBRARIES),
)  # fmt: skip

# What `run`, `shell` and the tests find in the guest.
FULL = (
    *CORE, "iputils-ping", "ethtool", "python3-pyverbs", "qperf", "libfabric-bin",
    "openmpi-bin", "ucx-utils", "netcat-traditional",
    "libjson-c5",  # for mana-inspect
    # To compile programs for the guest.
    "libc6-dev", "libibverbs-dev", "librdmacm-dev", "libbsd-dev",
    "unpack:libdpdk-dev", "unpack:libopenmpi-dev", "unpack:libucx-dev",
)  # fmt: skip

# Kept with all that they depend on. A kernel that has one built in, or lacks it, is no fault.
MODULES = (
    "overlay", "virtio_pci", "virtio_console", "virtio_net", "mana", "mana_ib", "ib_uverbs",
    "ib_umad", "rdma_ucm", "rdma_rxe", "crc32_generic", "8021q", "veth", "dummy", "tun", "bridge",
    "nvme_rdma", "nvmet_rdma", "loop",
)  # fmt: skip

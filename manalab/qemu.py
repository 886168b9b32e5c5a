# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs QEMU, and a virtiofsd for each directory that the guest sees. Both come from the tree."""

import contextlib
import itertools
import json
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import acpi, kernel, model, sockets, tree
from .config import Config
from .process import spawn

_ADAPTER_SLOTS = (3, 4)
_SLOTS_TABLE = "slots.aml"
PCI_ADDRESSES = tuple(f"0000:00:{slot:02x}.0" for slot in _ADAPTER_SLOTS)
CONSOLE_LOG = "console.log"
QEMU_LOG = "qemu.log"
ROOT_TAG, CHECKOUT_TAG = "root", "checkout"

_KERNEL_OPTIONS = (
    f"console=ttyS0 quiet root={ROOT_TAG} rootfstype=virtiofs ro panic=-1 oops=panic "
    # Each of these saves an emulated CPU time, and none bears on what a guest shows.
    "mitigations=off cryptomgr.notests no_timer_check tsc=reliable audit=0 "
    # virtiofsd fills pages unseen by QEMU, which would go on running its translation of the code
    # that a page held before. The guest's own clearing of the page is what discards that.
    "init_on_alloc=1 "
    f'init=/bin/busybox -- sh -c "mount -t virtiofs {CHECKOUT_TAG} /mnt && '
    '. /mnt/manalab/guest/init.sh"'
)


@dataclass(frozen=True)
class Export:
    tag: str
    directory: Path
    writable: bool = False


def _clock_option() -> str:
    """A guest that measures its TSC on a busy host can end up with a clock many times too fast.

    Its TSC is the host's, whose rate in MHz x86 Linux shows as half of the BogoMIPS.
    """
    bogomips = re.findall(r"(?m)^bogomips\s*: ([\d.]+)$", Path("/proc/cpuinfo").read_text())[0]
    return f"tsc_early_khz={float(bogomips) * 500:.0f}"


def _caching(config: Config, export: Export) -> list[str]:
    if export.tag == ROOT_TAG:
        return ["--cache=always"]
    # Or else a node would see another's write only a second later.
    if export.writable and config.nodes:
        return ["--cache=never", "--allow-mmap"]
    return ["--cache=auto"]


def _virtiofsd(
    config: Config, root: Path, export: Export, listener: socket.socket
) -> list[str | Path]:
    options = _caching(config, export)
    if not export.writable:
        options.append("--readonly")
    if os.geteuid():
        # The guest's root is the lab's user.
        options += [f"--translate-uid=map:0:{os.geteuid()}:1"]
        options += [f"--translate-gid=map:0:{os.getegid()}:1"]
    return [
        *tree.program(root, "usr/libexec/virtiofsd"), "--sandbox=none", "--log-level=error",
        "--inode-file-handles=never", f"--fd={listener.fileno()}", *options,
        "--shared-dir", export.directory,
    ]  # fmt: skip


def _devices(
    node: int | None, exports: list[Export], agent: socket.socket
) -> Iterator[tuple[str, str]]:
    for address, number in zip(PCI_ADDRESSES, [node - 1] if node else [0, 1]):
        name = f"../{model.adapter_socket(number)}"
        # A read waits behind the doorbells before it, which takes long on a busy host.
        adapter = {"driver": "vfio-user-pci", "addr": address[-4:], "x-msg-timeout": 60000}
        yield "-device", json.dumps({**adapter, "socket": {"type": "unix", "path": name}})
    yield "-chardev", f"socket,id=agent,fd={agent.fileno()}"
    slots = (f"addr={slot:x}" for slot in itertools.count(5))
    yield "-device", f"virtio-serial-pci,max_ports=2,{next(slots)}"
    yield "-device", "virtserialport,chardev=agent"
    if not node:
        nic = f"addr.type=unix,addr.path=../{model.GUEST_NIC_SOCKET}"
        yield "-netdev", f"stream,id=nic,server=off,{nic}"
        yield "-device", f"virtio-net-pci,netdev=nic,romfile=,{next(slots)}"
    for export in exports:
        yield "-chardev", f"socket,id={export.tag},path={export.tag}.sock"
        yield "-device", f"vhost-user-fs-pci,chardev={export.tag},tag={export.tag},{next(slots)}"


def _qemu(
    config: Config, node: int | None, root: Path, exports: list[Export], agent: socket.socket
) -> list[str | Path]:
    return [
        *tree.program(root, "usr/bin/qemu-system-x86_64"),
        "-L", root / "usr/share/qemu", "-L", root / "usr/share/seabios",
        "-accel", "kvm" if config.kvm else "tcg", "-cpu", "max", "-smp", "2",
        "-machine", "q35,memory-backend=ram,sata=off,smbus=off,i8042=off",
        "-object", f"memory-backend-memfd,id=ram,size={config.memory_mib}M,share=on",
        "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        "-acpitable", f"sig=SSDT,data={_SLOTS_TABLE}",
        "-serial", f"file:{CONSOLE_LOG}",
        "-kernel", kernel.image(root, config.series),
        "-append", f"{_clock_option()} {_KERNEL_OPTIONS}",
        *(word for option in _devices(node, exports, agent) for word in option),
    ]  # fmt: skip


@contextlib.contextmanager
def start(
    config: Config,
    node: int | None,
    root: Path,
    exports: list[Export],
    directory: Path,
    agent: socket.socket,
) -> Iterator["subprocess.Popen[bytes]"]:
    """`node` is None for the default guest. The model must listen in the directory's parent."""
    (directory / CONSOLE_LOG).touch()
    (directory / _SLOTS_TABLE).write_bytes(acpi.slots(_ADAPTER_SLOTS))
    with contextlib.ExitStack() as running:
        log = running.enter_context((directory / QEMU_LOG).open("ab"))

        def launch(command: list[str | Path], passed: socket.socket) -> "subprocess.Popen[bytes]":
            environment = {"QEMU_MODULE_DIR": root / tree.LIBRARIES / "qemu", "PATH": os.defpath}
            options = {"cwd": directory, "stdout": log, "stderr": log, "env": environment}
            return running.enter_context(spawn(command, pass_fds=[passed.fileno()], **options))

        for export in exports:
            with sockets.listen(directory / f"{export.tag}.sock") as listener:
                launch(_virtiofsd(config, root, export, listener), listener)
        yield launch(_qemu(config, node, root, exports, agent), agent)

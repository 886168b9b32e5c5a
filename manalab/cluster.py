# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The model and the guests on its switch, started together and watched together.

Node N has adapter N - 1, at 192.0.2.N. The default guest counts as two nodes that share a kernel:
its first network namespace, and the namespace "peer".
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from . import contents, machine, model, paths, qemu, tree, ud_module
from .config import Config
from .errors import LabError, Timeout, UsageError
from .machine import Machine, patience, place_in_guest
from .steps import quote

_IN_PEER = ("/usr/bin/ip", "netns", "exec", "peer")
_NO_IMPAIRMENTS = ("loss=0", "duplicate=0", "reorder=0", "corrupt=0", "delay=0", "partition=none")

# A function of guest/setup.sh, with its arguments.
Call = Sequence[str | Path]


class Cluster:
    def __init__(self, config: Config, root: Path, adapters: model.Model) -> None:
        self.config = config
        self.root = root
        self.model = adapters
        self.machines: list[Machine] = []
        self.nodes = range(1, config.adapters + 1)
        # Called several times a second during any wait.
        self.meanwhile: Callable[[], None] = lambda: None
        self._cut_links: set[int] = set()

    def machine(self, node: int) -> Machine:
        if node not in self.nodes:
            raise UsageError(f"there is no node {node}: the last is {self.nodes[-1]}")
        return self.machines[node - 1 if self.config.nodes else 0]

    def live_machine(self, node: int) -> Machine:
        if self.machine(node).killed:
            raise UsageError(f"node {node} was killed")
        return self.machine(node)

    def live_machines(self) -> list[Machine]:
        return [each for each in self.machines if not each.killed]

    def entering(self, node: int) -> tuple[str, ...]:
        """What must stand before a command, for it to run on that node of its machine."""
        return _IN_PEER if node == 2 and not self.config.nodes else ()

    def check(self) -> None:
        self.meanwhile()
        model_stopped = self.model.stopped()
        self.model.check()
        try:
            for each in self.live_machines():
                if model_stopped:
                    each.stops_within(3)  # Either of the two may be seen to end first.
                each.check()
        except LabError:
            self.model.check()  # It may have died just now, and taken the guest along.
            raise
        if model_stopped:
            raise LabError("the model stopped while the guest was running")

    def setup(self, *calls: tuple[int, Call]) -> None:
        """Runs each call on the machine of its node, side by side."""
        started = []
        for node, call in calls:
            guest, output = self.live_machine(node), bytearray()
            started.append((guest, guest.start_setup(call, output.extend), output))
        for guest, job, output in started:
            try:
                status = job.wait(patience())
            except Timeout:
                raise guest.failure("hung in its set-up") from None
            if guest.killed:
                raise UsageError(f"{guest.name} was killed")
            if status:
                words = output.decode(errors="replace").splitlines()
                reports = self.model.command("reports")["reports"]
                raise LabError(f"{guest.name}'s set-up failed:" + quote(words + reports[:10]))

    def impair(self, values: dict[str, str]) -> None:
        """Changes options of the bad network: all of these, or none if one is wrong."""
        options = tuple(f"--{name}={value}" for name, value in values.items())
        model.check_options(Config(model_options=options))
        for name, value in values.items():
            self.model.command(f"impair {name}={value}")

    def partition(self, nodes: Sequence[int]) -> None:
        """Cuts these nodes off from the rest, in place of any earlier partition."""
        for node in nodes:
            self.live_machine(node)
        each = self.config.ports
        ports = (str((node - 1) * each + port) for node in nodes for port in range(each))
        self.impair({"partition": ",".join(ports)})

    def set_link(self, node: int, up: bool) -> None:
        """A link that comes up is waited for, until its RDMA port is ACTIVE."""
        self.live_machine(node)
        self.model.command(f"link {node - 1} {'up' if up else 'down'}")
        if up:
            self._cut_links.discard(node)
            self.setup((node, ["await_link", str(self.adapter_in_guest(node))]))
        else:
            self._cut_links.add(node)

    def adapter_in_guest(self, node: int) -> int:
        """The number in the names of the node's devices."""
        return 0 if self.config.nodes else node - 1

    def heal(self) -> None:
        for setting in _NO_IMPAIRMENTS:
            self.model.command(f"impair {setting}")
        for node in sorted(self._cut_links):
            self.set_link(node, True)

    def kill(self, node: int) -> None:
        victim = self.live_machine(node)
        if not self.config.nodes:
            raise UsageError("the default guest's nodes share one kernel: use --nodes to kill one")
        if node == 1:
            raise UsageError("node 1 cannot be killed, as the lab's command runs there")
        self._cut_links.discard(node)
        victim.kill()

    def power_off(self) -> None:
        """Shuts down in order, and raises if the referee saw a violation or a leak."""
        self.check()
        guests = self.live_machines()
        for guest in guests:
            guest.channel.power_off()
        deadline = time.monotonic() + patience()
        for guest in guests:
            while not guest.stops_within(1):
                self.model.check()
                if time.monotonic() > deadline:
                    raise guest.failure("hung as it shut down")
        self.model.finish()
        for guest in guests:
            guest.check_shutdown()


def _mounts(exports: list[qemu.Export], root: Path) -> list[str | Path]:
    """Outer directories come first, and none that is read-only covers one that is writable."""
    places = {export: place_in_guest(export.directory, root) for export in exports}
    writable = [place for export, place in places.items() if export.writable]
    mounts: list[str | Path] = []
    for export, place in sorted(places.items(), key=lambda item: item[1]):
        if export.writable or not any(place.is_relative_to(outer) for outer in writable):
            mounts += [export.tag, place]
    return mounts


def _setup_calls(config: Config, node: int, mounts: list[str | Path]) -> Iterator[Call]:
    yield ["node", str(node), str(config.nodes)] if config.nodes else ["adapters"]
    yield ["share", *mounts]
    if not config.pristine:
        yield ["select_by_library_path"]


def _tree_and_patched_module(config: Config) -> tuple[Path, list[qemu.Export]]:
    if config.kernel != contents.UD_KERNEL:
        return tree.ensure(config.tree_entries), []
    root, folder = ud_module.ensure(config)
    return root, [qemu.Export("module", folder)]


@contextlib.contextmanager
def boot(config: Config) -> Iterator[Cluster]:
    """Yields guests whose ports are ACTIVE. Leaving ends them at once, with no verdict."""
    patience()
    if config.kvm and not os.access("/dev/kvm", os.R_OK | os.W_OK):
        raise LabError("--kvm needs access to /dev/kvm")
    with contextlib.ExitStack() as running:
        directory = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="lab-")))
        # The model comes first, as it may refuse an option, and the tree may take minutes.
        adapters = running.enter_context(model.start(config, directory))
        root, patched = _tree_and_patched_module(config)
        shared = [qemu.Export(qemu.CHECKOUT_TAG, paths.CHECKOUT)]
        shared += [qemu.Export(f"share{n}", path, True) for n, path in enumerate(config.shares)]
        exports = [qemu.Export(qemu.ROOT_TAG, root), *shared, *patched]

        cluster = Cluster(config, root, adapters)
        nodes = cluster.nodes if config.nodes else [1]
        for node in nodes:
            number, home = node if config.nodes else None, directory / f"node{node}"
            starting = machine.start(config, number, root, exports, home, cluster.check)
            cluster.machines.append(running.enter_context(starting))
        for guest in cluster.machines:
            guest.channel.wait_for_agent()
        for export in patched:
            cluster.setup(*((node, ["replace_module", export.tag, "mana_ib"]) for node in nodes))
        mounts = _mounts(shared, root)
        cluster.setup(*((n, call) for n in nodes for call in _setup_calls(config, n, mounts)))
        if config.modules:
            cluster.setup(*((node, ["modprobe", "-a", *config.modules]) for node in nodes))
        yield cluster

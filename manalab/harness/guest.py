# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One test's view of a guest, or a cluster, that it shares with others."""

import contextlib
import itertools
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import cmake, model, qemu, sockets
from ..cluster import Cluster
from ..stack import Stack
from .command import DEADLINE, Command, Result
from .programs import compile_program

# A string is a line for sh. The items of a list reach the program as they are.
Argv = str | Sequence[object]


class Guest:
    ADDRESSES = ("192.0.2.1", "192.0.2.2")
    RXE_ADDRESS = "192.0.2.3"
    PCI_ADDRESSES = qemu.PCI_ADDRESSES

    def __init__(self, cluster: Cluster, stack: Stack, directory: Path) -> None:
        self.cluster = cluster
        self.kernel = cluster.config.kernel
        self.provider = stack.provider
        self.rdma_core = stack.rdma_core
        # The commands' working directory, at the same path on the host.
        self.directory = directory
        self.commands: list[Command] = []
        self._undo = contextlib.ExitStack()
        self._captures = itertools.count()

    def start(
        self,
        argv: Argv,
        *,
        peer: bool = False,
        node: int = 1,
        provider: str | None = None,
        rdma_core: str | None = None,
        env: Mapping[str, str] | None = None,
        trace: bool = True,
    ) -> Command:
        """Starts a command in the background. It is killed at the end of the test.

        `peer` is the same as node=2. `trace` records the libraries that it loads, by LD_DEBUG.
        """
        words = ["sh", "-c", argv] if isinstance(argv, str) else [str(word) for word in argv]
        stack = Stack(provider or self.provider, rdma_core or self.rdma_core)
        node = 2 if peer else node
        command = Command(
            self.cluster.live_machine(node),
            [*self.cluster.entering(node), *words],
            None if self.cluster.config.pristine else stack,
            self.directory,
            env or {},
            trace,
        )
        self.commands.append(command)
        return command

    def run(
        self,
        argv: Argv,
        *,
        stdin: str | bytes = b"",
        timeout: float = DEADLINE,
        check: bool = True,
        **options: Any,
    ) -> Result:
        """Runs a command to its end. Takes the options of `start` too."""
        command = self.start(argv, **options)
        command.write(stdin, timeout)
        command.close_stdin()
        return command.wait(timeout, check)

    def wait_until(self, condition: str, *, timeout: float = DEADLINE, **where: Any) -> None:
        """Repeats a line of sh until it succeeds. Takes `peer` or `node`."""
        self.run(f"until {condition}; do sleep 0.2; done", timeout=timeout, trace=False, **where)

    def wait_for_listener(
        self, server: Command, port: int, *, rdma_cm: bool = False, **where: Any
    ) -> None:
        """Waits until a TCP or rdma_cm port listens, and fails if its server ends first."""
        if rdma_cm:
            condition = f"rdma resource show cm_id | grep -Eq 'LISTEN.*:{port}( |$)'"
        else:
            condition = f"grep -Eq ':{port:04X} 0+:0000 0A' /proc/net/tcp /proc/net/tcp6"
        poll = self.start(f"until {condition}; do sleep 0.2; done", trace=False, **where)
        self._wait(lambda: not (poll.running and server.running), f"no listener on {port}")
        if poll.running:
            raise AssertionError(f"the server ended before it listened on port {port}:\n{server}")

    def _wait(self, done: Callable[[], bool], failure: str) -> None:
        self.cluster.machine(1).channel.wait(done, DEADLINE, failure)

    def built(self, target: str) -> Path:
        """Builds one of the project's CMake programs, such as mana-selftest, for the guest."""
        return cmake.release().build(target) / "bin" / target

    def compile(self, *sources: str) -> Path:
        """Builds a program from files of tests/guest/programs."""
        return compile_program(*sources)

    def control(self, line: str) -> dict[str, Any]:
        """Sends a command of manasim(1) to the model."""
        return self.cluster.model.command(line)

    def counters(self) -> dict[str, Any]:
        """The counts since the boot, which other tests have added to: compare two readings."""
        return self.control("counters")

    def take_reports(self) -> list[str]:
        """The referee's reports, which then no longer fail the test."""
        reports: list[str] = self.control("take-reports")["reports"]
        return reports

    def impair(self, **values: object) -> None:
        """Spoils the network until the test ends: impair(loss=5), impair(partition=1)."""
        self.cluster.impair({name: str(value) for name, value in values.items()})

    @contextlib.contextmanager
    def capture(self) -> Iterator[Path]:
        """Yields a pcap file, which has the block's frames once the block is over."""
        path = self.directory / f"capture{next(self._captures)}.pcap"
        self.control(f"capture {path}")
        try:
            yield path
        finally:
            self.control("capture off")

    def spare_port(self) -> socket.socket:
        """Joins the switch as port 3. Each frame follows its length, big-endian in 4 bytes."""
        path = self.cluster.model.directory / model.SPARE_NIC_SOCKET
        return self._undo.enter_context(sockets.connect(path, DEADLINE))

    def add_rxe(self) -> None:
        """Adds rxe_0, as switch port 2, until the test ends. It reaches mana_1, not mana_0."""
        self.cluster.setup((1, ["add_rxe"]))
        self._undo.callback(self.cluster.setup, (1, ["remove_rxe"]))

    def _set_netdev(self, adapter: int, state: str) -> None:
        node = adapter + 1
        number = self.cluster.adapter_in_guest(node)
        if not self.cluster.machine(node).killed:
            self.cluster.setup((node, ["netdev", str(number), state, str(node)]))

    def take_netdev_down(self, adapter: int) -> None:
        """DPDK and raw QPs need this. The netdev is up again after the test."""
        self._undo.callback(self._set_netdev, adapter, "up")
        self._set_netdev(adapter, "down")

    def cut_link(self, adapter: int) -> None:
        """Pulls the cable of node `adapter` + 1, until `restore_link` or the end of the test."""
        self.cluster.set_link(adapter + 1, up=False)

    def restore_link(self, adapter: int) -> None:
        self.cluster.set_link(adapter + 1, up=True)
        self._set_netdev(adapter, "up")

    def close(self) -> None:
        """Leaves the guest as the next test expects it."""
        for command in self.commands:
            if command.running:
                command.kill()
        self._wait(
            lambda: not any(command.running for command in self.commands),
            "a command did not die of SIGKILL",
        )
        self.cluster.heal()
        self._undo.close()

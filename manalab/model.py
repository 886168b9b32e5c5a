# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs manasim, which serves the adapters and their switch, and talks to its control socket."""

import contextlib
import json
import select
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import cmake, sockets
from .config import Config
from .errors import LabError, RefereeError, UsageError
from .process import describe_exit, spawn
from .steps import quote, read_lines

ADAPTER_SOCKETS = ("adapter0.sock", "adapter1.sock")
GUEST_NIC_SOCKET = "nic.sock"
SPARE_NIC_SOCKET = "spare.sock"
_CONTROL_SOCKET = "control.sock"
_ANSWER_SECONDS = 60
_BAD_USAGE, _REFEREE_REPORTED = 2, 3


def program() -> Path:
    return cmake.release().build("manasim") / "bin/manasim"


def referee_error(reports: list[str]) -> RefereeError:
    more = [f"and {len(reports) - 10} more"] if len(reports) > 10 else []
    return RefereeError("the model's referee reported:" + quote(reports[:10] + more))


class Model:
    def __init__(self, process: "subprocess.Popen[bytes]", directory: Path) -> None:
        self._process = process
        self._directory = directory

    def command(self, line: str) -> dict[str, Any]:
        """Sends one line to the control socket. manasim(1) lists the commands."""
        try:
            with sockets.connect(self._directory / _CONTROL_SOCKET, _ANSWER_SECONDS) as control:
                control.sendall(f"{line}\n".encode())
                answer: dict[str, Any] = json.loads(control.makefile("rb").readline())
        except (OSError, ValueError) as error:
            self.check()
            raise LabError(f"the model did not answer '{line}': {error}") from None
        if "error" in answer:
            raise LabError(f"the model refused '{line}': {answer['error']}")
        return answer

    def _words(self) -> list[str]:
        lines = read_lines(self._directory / "manasim.log")
        return [line.removeprefix("manasim: ") for line in lines]

    def check(self) -> None:
        """Raises if the model has failed. It ends with no fault once QEMU has gone."""
        status = self._process.poll()
        if status == _BAD_USAGE:
            raise UsageError("the model refused its options:" + quote(self._words()))
        if status == _REFEREE_REPORTED:
            raise referee_error(self._words())
        if status:
            raise LabError(f"the model {describe_exit(status)}" + quote(self._words()[-30:]))

    def stopped(self) -> bool:
        return self._process.poll() is not None

    def wait_until_ready(self) -> None:
        assert self._process.stdout
        if not select.select([self._process.stdout], [], [], _ANSWER_SECONDS)[0]:
            raise LabError(f"the model was not ready in {_ANSWER_SECONDS} s")
        if self._process.stdout.readline() != b"ready\n":
            self.finish()
            raise LabError("the model ended before it was ready")

    def finish(self) -> None:
        """Waits for the model's verdict."""
        try:
            self._process.wait(_ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            raise LabError(f"the model did not end in {_ANSWER_SECONDS} s") from None
        self.check()


@contextlib.contextmanager
def start(config: Config, directory: Path) -> Iterator[Model]:
    command = [
        str(program()),
        *(f"--adapter={name}" for name in ADAPTER_SOCKETS),
        *(f"--nic={name}" for name in (GUEST_NIC_SOCKET, SPARE_NIC_SOCKET)),
        f"--control={_CONTROL_SOCKET}",
        *([f"--pcap={config.pcap}"] if config.pcap else []),
        *config.model_options,
    ]
    with (directory / "manasim.log").open("wb") as log:
        with spawn(command, cwd=directory, stdout=subprocess.PIPE, stderr=log) as process:
            model = Model(process, directory)
            model.wait_until_ready()
            yield model

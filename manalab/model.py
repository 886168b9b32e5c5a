# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs manasim, which serves the adapters and their switch, and talks to its control socket."""

import contextlib
import functools
import json
import select
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import cmake, referee, sockets
from .config import Config
from .errors import LabError, UsageError
from .process import describe_exit, spawn
from .steps import quote, read_lines

GUEST_NIC_SOCKET = "nic.sock"
SPARE_NIC_SOCKET = "spare.sock"
_CONTROL_SOCKET = "control.sock"
_LOG = "manasim.log"
_ANSWER_SECONDS = 60
_BAD_USAGE, _REFEREE_REPORTED = 2, 3


@functools.cache
def program() -> Path:
    return cmake.release().build("manasim") / "bin/manasim"


def adapter_socket(adapter: int) -> str:
    return f"adapter{adapter}.sock"


def _command(config: Config) -> list[str]:
    return [
        str(program()),
        *(f"--adapter={adapter_socket(adapter)}" for adapter in range(config.adapters)),
        f"--ports={config.ports}",
        *(f"--nic={name}" for name in (GUEST_NIC_SOCKET, SPARE_NIC_SOCKET)),
        f"--control={_CONTROL_SOCKET}",
        *([f"--pcap={config.pcap}"] if config.pcap else []),
        *config.model_options,
    ]


def check_options(config: Config) -> None:
    """Builds the model, and nothing else, to ask it about its options."""
    command = [*_command(config), "--check"]
    answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    words = answer.stderr.decode(errors="replace").removeprefix("manasim: ").splitlines()
    if answer.returncode == _BAD_USAGE:
        raise UsageError("the model refused its options:" + quote(words))
    if answer.returncode:
        raise LabError(f"the model {describe_exit(answer.returncode)}" + quote(words))


class Model:
    def __init__(self, process: "subprocess.Popen[bytes]", directory: Path, config: Config) -> None:
        self._process = process
        self._config = config
        self.directory = directory
        self.log = directory / _LOG

    def command(self, line: str) -> dict[str, Any]:
        """Sends one line to the control socket. manasim(1) lists the commands."""
        try:
            with sockets.connect(self.directory / _CONTROL_SOCKET, _ANSWER_SECONDS) as control:
                control.sendall(f"{line}\n".encode())
                answer: dict[str, Any] = json.loads(control.makefile("rb").readline())
        except (OSError, ValueError) as error:
            self.check()
            raise LabError(f"the model did not answer '{line}': {error}") from None
        if "error" in answer:
            raise LabError(f"the model refused '{line}': {answer['error']}")
        return answer

    def _words(self) -> list[str]:
        lines = [line.removeprefix("manasim: ") for line in read_lines(self.log)]
        return list(map(referee.name_the_node, lines)) if self._config.nodes else lines

    def check(self) -> None:
        """Raises if the model has failed. It ends with no fault once every QEMU has gone."""
        status = self._process.poll()
        if status == _REFEREE_REPORTED:
            raise referee.verdict(referee.standing(self._words()))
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
    check_options(config)
    command = _command(config)
    with (directory / _LOG).open("wb") as log:
        with spawn(command, cwd=directory, stdout=subprocess.PIPE, stderr=log) as process:
            model = Model(process, directory, config)
            model.wait_until_ready()
            yield model

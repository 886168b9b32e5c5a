# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The fixtures and markers. Tests run in the order of their configurations, to share boots.

A test that takes `kernel`, `provider` or `rdma_core` runs once for each value, and parametrize can
narrow those. `guest` follows them, and otherwise has the lab's defaults. A run with any other
value than the default is long, unless @pytest.mark.quick_on_each("kernel", ...) names its fixture.

@pytest.mark.guest(...) takes those three as well, and:
  settings=("NAME=VALUE", ...)  of the model; a parameter of that name works too
  nodes=N                       a cluster, as by --nodes; guest.run(..., node=2) picks a node
  modules=("NAME", ...)         kernel modules to load
  ports=N                       Ethernet ports per adapter
  packages=("NAME", ...)        more Debian packages
  pristine=True                 Debian's files as they are, and no library path
  allow=("RULE", ...)           rules of the referee that the test breaks on purpose
  spoils=True                   the guest is of no use to another test afterwards
Each distinct value of kernel, settings, nodes, modules, ports, packages and pristine costs a boot,
and so does a test that kills a node.
"""

import contextlib
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from .. import cluster, cmake, contents, referee, relay
from ..config import Config
from ..errors import LabError, raise_on_signals
from ..stack import PROVIDERS, Stack
from .guest import Guest


@dataclass(frozen=True)
class Wishes:
    kernel: str = Config.kernel
    provider: str = Stack.provider
    rdma_core: str = Stack.rdma_core
    settings: tuple[str, ...] = ()
    nodes: int | None = None
    ports: int = 1
    modules: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    pristine: bool = False
    allow: tuple[str, ...] = ()
    spoils: bool = False

    def config(self) -> Config:
        return Config(
            kernel=self.kernel,
            nodes=self.nodes,
            ports=self.ports,
            modules=self.modules,
            model_options=tuple(f"--set={each}" for each in self.settings),
            packages=(*contents.FULL, *self.packages),
            pristine=self.pristine,
        )


_CHOICES = ("kernel", "provider", "rdma_core")


def _parameters(item: pytest.Item) -> dict[str, Any]:
    return dict(item.callspec.params) if hasattr(item, "callspec") else {}


def _is_long(item: pytest.Item) -> bool:
    quick = {name for marker in item.iter_markers("quick_on_each") for name in marker.args}
    return item.get_closest_marker("long") is not None or any(
        name in _CHOICES and name not in quick and value != getattr(Wishes, name)
        for name, value in _parameters(item).items()
    )


def _wishes(item: pytest.Item) -> Wishes | None:
    if "guest" not in getattr(item, "fixturenames", ()):
        return None
    wishes: dict[str, Any] = {}
    for marker in reversed(list(item.iter_markers("guest"))):
        wishes.update(marker.kwargs)
    parameters = _parameters(item)
    for name in (*_CHOICES, "settings"):
        if name in parameters:
            wishes[name] = parameters[name]
    return Wishes(**wishes)


class Boots:
    """Keeps at most one guest, or one cluster, running."""

    def __init__(self, share: Path) -> None:
        self.share = share
        self._running = contextlib.ExitStack()
        self._cluster: cluster.Cluster | None = None
        self._failures: dict[Config, LabError] = {}

    def get(self, config: Config) -> cluster.Cluster:
        config = replace(config, shares=(self.share,))
        if self._cluster and self._cluster.config != config:
            self.power_off()
        if config in self._failures:
            raise LabError(f"this guest failed to boot before: {self._failures[config]}")
        if not self._cluster:
            try:
                self._cluster = self._running.enter_context(cluster.boot(config))
                relay.serve(self._cluster)
            except LabError as error:
                self._failures[config] = error
                raise
        return self._cluster

    def power_off(self) -> None:
        try:
            if self._cluster:
                self._cluster.power_off()
        finally:
            self.discard()

    def discard(self) -> None:
        self._cluster = None
        self._running.close()


_NEXT = pytest.StashKey[pytest.Item | None]()
_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all", action="store_true", help="run the tests marked long too")
    parser.addoption("--kernel", choices=contents.KERNELS, help="run only this kernel's tests")


def pytest_sessionstart() -> None:
    raise_on_signals()


def _boot_order(item: pytest.Item) -> tuple[str, bool]:
    wishes = _wishes(item)
    return (repr(wishes.config()), wishes.spoils) if wishes else ("", False)


@pytest.hookimpl(trylast=True)  # type: ignore[misc]
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    def wanted(item: pytest.Item) -> bool:
        if _is_long(item) and not config.getoption("all"):
            return False
        series = (_wishes(item) or Wishes()).kernel
        # The few tests on a series that has no part of its own run with the default's.
        part = series if series in contents.KERNELS else Wishes.kernel
        return config.getoption("kernel") in (None, part)

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = sorted(filter(wanted, items), key=_boot_order)


@pytest.hookimpl(tryfirst=True)  # type: ignore[misc]
def pytest_runtest_teardown(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    item.stash[_NEXT] = nextitem


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if outcome.get_result().failed:
        item.stash[_FAILED] = True


@pytest.fixture(params=contents.KERNELS)
def kernel(request: pytest.FixtureRequest) -> Any:
    return request.param


@pytest.fixture(params=PROVIDERS)
def provider(request: pytest.FixtureRequest) -> Any:
    return request.param


@pytest.fixture(params=cmake.RELEASES)
def rdma_core(request: pytest.FixtureRequest) -> Any:
    return request.param


@pytest.fixture(scope="session")
def boots() -> Iterator[Boots]:
    with tempfile.TemporaryDirectory(prefix="lab-tests-") as share:
        running = Boots(Path(share).resolve())
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(running.discard)
            yield running


@pytest.fixture
def guest(request: pytest.FixtureRequest, boots: Boots) -> Iterator[Guest]:
    """The referee is asked after each test, and about leaks after a boot's last test."""
    item, wishes = request.node, _wishes(request.node)
    assert wishes
    running = boots.get(wishes.config())
    consoles = {machine: len(machine.console()) for machine in running.machines}
    directory = Path(tempfile.mkdtemp(dir=boots.share))
    view = Guest(running, Stack(wishes.provider, wishes.rdma_core), directory)
    yield view

    if _NEXT not in item.stash:  # The session was interrupted.
        return
    if item.stash.get(_FAILED, False):
        print(*view.commands[-20:], sep="\n")
        for machine, old_lines in consoles.items():
            print(f"The console of {machine.name}:", *machine.console()[old_lines:], sep="\n")
    try:
        view.close()
        reports = view.take_reports()
    except BaseException:
        boots.discard()
        raise
    following = item.stash[_NEXT] and _wishes(item.stash[_NEXT])
    spoiled = wishes.spoils or any(machine.killed for machine in running.machines)
    if spoiled or not following or following.config() != wishes.config():
        boots.power_off()
    allowed = [f": violation: {rule}: " for rule in wishes.allow]
    if breaches := [report for report in reports if not any(a in report for a in allowed)]:
        raise referee.verdict(breaches)

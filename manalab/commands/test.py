# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Run the tests, native and in guests.

The last line is "N passed, N failed". It counts a test function once, under however many settings,
kernels and builds it ran. A PART is the path of a pytest file, a folder of tests/ that has such
files (guest, lab, ...), or:

  native        the CTest suites, which are these five:
  address-56.1  all of them, under ASan and UBSan
  thread-56.1   those labelled thread, under TSan
  release-65.0  those labelled release, on the newer rdma-core
  address-65.0  the provider's, on the newer rdma-core (only with --all, or by name)
  fuzzer-56.1   those labelled fuzz, with libFuzzer (only with --all, or by name)
  guest-7.3, guest-6.12, guest-6.17  the guest tests of one kernel
"""

import argparse
import sys
import tempfile
from pathlib import Path

from .. import host, options, paths, pool
from ..errors import LabError
from ..process import Command
from ..steps import say
from ..testing import parts
from ..testing.tally import Tally


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="run only these")
    add("--all", action="store_true", help="add the long tests")
    add("-k", dest="pattern", metavar="WORD",
        help="run only the pytest tests and CTest programs with this in their names")  # fmt: skip
    # How a part that runs beside others hands its verdicts back.
    add("--save-tally", type=Path, help=argparse.SUPPRESS)
    options.add_jobs(parser)


def _run_here(part: parts.Part, selection: parts.Selection) -> Tally:
    try:
        return part.run(selection)
    except LabError as error:
        say(str(error))
        tally = Tally()
        tally.blame(part.name)
        return tally


def _run_side_by_side(names: list[str], selection: parts.Selection, scratch: Path) -> Tally:
    host.require([*host.BUILD, *host.TEST, *host.TREE])
    lab: Command = [
        sys.executable, paths.CHECKOUT / "lab", "test", "--jobs=1",
        *(["--all"] if selection.long else []),
        *(["-k", selection.pattern] if selection.pattern else []),
    ]  # fmt: skip
    files = {name: scratch / str(number) for number, name in enumerate(names)}
    commands = {name: [*lab, f"--save-tally={files[name]}", "--", name] for name in names}
    say(f"running {selection.jobs} at a time: {' '.join(names)}")
    total, summary = Tally(), []
    with pool.run(commands, selection.jobs) as outcomes:
        for outcome in outcomes:
            tally = Tally.load(files[outcome.name]) if outcome.status == 0 else Tally()
            if outcome.status:
                tally.blame(outcome.name)
            print(f"\n==== {outcome.name}", outcome.output.rstrip(), sep="\n", flush=True)
            summary.append(f"{outcome.name:<14} {outcome.seconds:5.0f} s   {tally}")
            total.merge(tally)
    print("", *summary, "", sep="\n")
    return total


def main(arguments: argparse.Namespace) -> int:
    chosen = [part for name in arguments.parts for part in parts.named(name)]
    chosen = chosen or [part for part in parts.every() if part.quick or arguments.all]
    selection = parts.Selection(arguments.all, arguments.pattern, arguments.jobs)
    if len(chosen) == 1:
        total = _run_here(chosen[0], selection)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            total = _run_side_by_side([part.name for part in chosen], selection, Path(scratch))
    if arguments.save_tally:
        total.save(arguments.save_tally)
        return 0
    if not total.verdicts:
        say("no test was selected")
    for test in total.failures():
        print(f"FAILED {test}")
    print(total)
    return int(bool(total.failures()) or not total.verdicts)

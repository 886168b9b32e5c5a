# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Run clang-format, clang-tidy, shellcheck, flake8 and mypy, and check the provider's includes."""

import argparse
import json
import os
import re
from pathlib import Path

from .. import cmake, contents, host, layers, options, paths, pool, tree
from ..errors import UsageError
from ..harness import programs
from ..process import Command
from ..steps import Step


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="check only these")
    options.add_jobs(parser)


def _sources(within: list[Path]) -> list[Path]:
    """All that git tracks or would track."""
    listing: Command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = Step("listing the sources", quiet=True).output([*listing, "--", *within])
    return sorted({Path(name) for name in names.split("\0") if Path(name).is_file()})


def _language(source: Path) -> str:
    """The file's suffix, or for a script with none, the suffix that it would have."""
    if source.suffix:
        return source.suffix
    first_line = source.read_bytes().partition(b"\n")[0]
    if not first_line.startswith(b"#!"):
        return ""
    return ".py" if b"python" in first_line else ".sh" if first_line.endswith(b"sh") else ""


def _compile_commands() -> Path:
    """One command for each file: clang-tidy would check it again for every program that has it."""
    generated_headers = ("kern-abi", "mana-kernel-abi", "mana-stamp")
    directory = cmake.sanitized("address", cmake.RELEASES[0]).build(*generated_headers)
    entries = json.loads((directory / "compile_commands.json").read_text())
    database = paths.BUILD / "lint/compile_commands.json"
    database.parent.mkdir(exist_ok=True)
    database.write_text(json.dumps(list({entry["file"]: entry for entry in entries}.values())))
    return database.parent


def _clang_tidy(sources: list[Path]) -> dict[str, Command]:
    if not sources:
        return {}
    folders = "|".join(path.name for path in Path().iterdir() if path.absolute() != paths.BUILD)
    checkout = re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", str(paths.CHECKOUT))
    tidy: Command = [
        "clang-tidy", "--quiet", f"--header-filter=^{checkout}/({folders})/",
        "--extra-arg=-Wno-unknown-warning-option", "-p", _compile_commands(),
    ]  # fmt: skip
    checks: dict[str, Command] = {}
    for source in sources:
        flags = []
        if source.absolute().is_relative_to(programs.SOURCES):
            flags = ["--", *programs.compiler_flags(tree.ensure(contents.FULL))]
        checks[f"clang-tidy {source}"] = [*tidy, source, *flags]
    return checks


def _checks(sources: list[Path]) -> dict[str, Command]:
    def written_in(*languages: str) -> list[Path]:
        return [source for source in sources if _language(source) in languages]

    python = [host.SYSTEM_PYTHON, "-m"]
    typed = [source for source in written_in(".py") if source.parts[0] != "tests"]
    tools = {
        "clang-format": (["clang-format", "--dry-run", "--Werror"], written_in(".c", ".h", ".cc")),
        "shellcheck": (["shellcheck", "--external-sources"], written_in(".sh")),
        "flake8": ([*python, "flake8", "--jobs=1"], written_in(".py")),
        "mypy": ([*python, "mypy", "--strict", f"--cache-dir={paths.BUILD}/mypy"], typed),
    }
    checks: dict[str, Command] = {
        name: [*command, *files] for name, (command, files) in tools.items() if files
    }
    return checks | _clang_tidy(written_in(".c"))


def _layer_faults(sources: list[Path]) -> list[str]:
    provider = Path("providers/mana")
    return [
        fault
        for source in sources
        if source.is_relative_to(provider) and source.suffix in (".c", ".h")
        for fault in layers.faults(provider, source)
    ]


def main(arguments: argparse.Namespace) -> int:
    within = [Path(path).resolve() for path in arguments.paths]
    for path in within:
        if not (path.exists() and path.is_relative_to(paths.CHECKOUT)):
            raise UsageError(f"{path} is no file or folder of the checkout")
    host.require(host.LINT)
    os.chdir(paths.CHECKOUT)
    sources, failed = _sources(within), 0
    if faults := _layer_faults(sources):
        failed += 1
        print("==== the provider's includes", *faults, sep="\n", flush=True)
    checks = _checks(sources)
    with pool.run(checks, arguments.jobs) as outcomes:
        for outcome in outcomes:
            if outcome.status:
                failed += 1
                print(f"==== {outcome.name}", outcome.output, sep="\n", flush=True)
    print(f"lint: {failed} of {len(checks) + 1} checks found faults")
    return int(failed > 0)

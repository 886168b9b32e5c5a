# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Calls go downward only: no file of the provider calls one that leads back to it."""

import graphlib

from host_tools import run

from manalab import cmake
from manalab.paths import CHECKOUT

PROVIDER = CHECKOUT / "providers/mana"


def symbols(file, kind):
    return set(run("nm", "--extern-only", "--format=just-symbols", kind, file).split())


def cycle_among(objects):
    """Each step of one cycle, with the symbols that make it. Taking an address counts as a call."""
    defined = {file: symbols(file, "--defined-only") for file in objects}
    used = {file: symbols(file, "--undefined-only") for file in objects}
    callees = {file: [each for each in objects if used[file] & defined[each]] for file in objects}
    assert any(callees.values()), "no file calls another"
    try:
        graphlib.TopologicalSorter(callees).prepare()
    except graphlib.CycleError as error:
        files = error.args[1]
        return [
            f"{caller.name} uses {' '.join(used[caller] & defined[callee])} of {callee.name}"
            for callee, caller in zip(files, files[1:])
        ]
    return []


def test_the_providers_files_form_no_cycle_of_calls():
    directory = cmake.release().build("provider") / "providers/mana/CMakeFiles/mana.dir"
    # Named after the sources, as the objects of a file that is gone stay in the directory.
    objects = [directory / f"{file.relative_to(PROVIDER)}.o" for file in PROVIDER.rglob("*.c")]
    assert cycle_among(objects) == []


def test_a_cycle_is_named_with_its_calls(tmp_path):
    def compiled(name, body):
        (tmp_path / f"{name}.c").write_text(f"void a(), b(), c(); void {name}() {{ {body} }}")
        run("gcc", "-c", f"{name}.c", cwd=tmp_path)
        return tmp_path / f"{name}.o"

    upper = [compiled("a", "b(); c();"), compiled("b", "c();")]
    assert cycle_among([*upper, compiled("c", "")]) == []
    assert sorted(cycle_among([*upper, compiled("c", "b();")])) == [
        "b.o uses c of c.o", "c.o uses b of b.o",
    ]

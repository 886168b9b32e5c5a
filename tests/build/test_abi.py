# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The public ABI: it changes only with its baseline, and it holds all of stock's.

After a deliberate change, run this file with UPDATE_ABI_BASELINE=1 and commit libmana.abi.
"""

import os
import re
from pathlib import Path

import pytest
from host_tools import attempt, run

from manalab import cmake, host
from manalab.stack import Stack, libdir

BASELINE = Path(__file__).with_name("libmana.abi")
HEADER = "include/infiniband/manadv.h"
STOCK = Stack("stock", "65.0")
ABIDIFF = ("abidiff", "--no-default-suppression", "--no-architecture")


@pytest.fixture(scope="module", autouse=True)
def libabigail():
    host.require(["abigail-tools"])


def exports(stack):
    """Each symbol that the library defines, as name@@version."""
    table = run("nm", "--dynamic", "--defined-only", libdir(stack) / "libmana.so.1")
    return {line.split()[-1] for line in table.splitlines() if line.split()[1] != "A"}


def describe(library, header):
    """The ABI, in which types from other headers, such as libibverbs', are opaque."""
    return run(
        "abidw", "--header-file", header.resolve(), "--drop-private-types", "--drop-undefined-syms",
        "--exported-interfaces-only", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs",
        "--short-locs", "--no-architecture", "--no-elf-needed", "--type-id-style", "hash", library,
    )  # fmt: skip


def header_as_library(header_text, names_from, include, directory):
    """A library that exports each type and constant, as few of them are in a function's type."""
    types = re.findall(r"^((?:struct|enum) manadv_\w+) \{", names_from, re.MULTILINE)
    constants = re.findall(r"^\t(MANADV_\w+) =", names_from, re.MULTILINE)
    functions = re.findall(r"\b(manadv_\w+)\(", names_from)
    assert types and constants and functions
    directory.mkdir()
    (directory / "all.c").write_text("\n".join([
        header_text,
        *(f"{name} a_{name.split()[1]};" for name in types),
        *(f"char one_more_than_{name}[{name} + 1];" for name in constants),
        *(f"__typeof__({name}) *to_{name};" for name in functions),
    ]))  # fmt: skip
    run("gcc", "-g", "-shared", "-fPIC", f"-I{include}", "all.c", "-o", "all.so", cwd=directory)
    return directory / "all.so"


def without_further_constants(header_text, stock):
    """Ours may add to an enum. The constants that are left are still compared by value."""
    constant = re.compile(r"^\t(MANADV_\w+) =.*\n", re.MULTILINE)
    return constant.sub(lambda line: line[0] if line[1] in stock else "", header_text)


def compare_with_stock(header_text, directory):
    stock = (libdir(STOCK).parent / HEADER).read_text()
    header_text = without_further_constants(header_text, stock)
    include = libdir(STOCK).parent / "include"
    theirs = header_as_library(stock, stock, include, directory / "stock")
    ours = header_as_library(header_text, stock, include, directory / "ours")
    # A renamed member breaks no binary, but it does break a program's source.
    return attempt(*ABIDIFF, "--harmless", theirs, ours)


def our_header():
    return (libdir(Stack()).parent / HEADER).read_text()


@pytest.mark.parametrize("release", cmake.RELEASES)
def test_the_abi_is_that_of_the_baseline(release, tmp_path):
    libraries = libdir(Stack("ours", release))
    current = tmp_path / "libmana.abi"
    current.write_text(describe(libraries / "libmana.so.1", libraries.parent / HEADER))
    assert "name='manadv_obj' size-in-bits" in current.read_text(), "no debug information"
    if os.environ.get("UPDATE_ABI_BASELINE") and release == cmake.RELEASES[0]:
        BASELINE.write_text(current.read_text())
    run(*ABIDIFF, BASELINE, current)


@pytest.mark.parametrize("release", cmake.RELEASES)
def test_the_library_exports_manadv_alone_under_its_versions(release):
    assert exports(Stack("ours", release)) == {
        "manadv_init_obj@@MANA_1.0",
        "manadv_set_context_attr@@MANA_1.0",
        "manadv_alloc_pd@@MANA_1.1",
    }


def test_every_symbol_of_stock_is_exported_under_the_same_version():
    assert set() < exports(STOCK) <= exports(Stack())


def test_every_type_constant_and_prototype_of_stock_is_the_same_in_our_header(tmp_path):
    assert compare_with_stock(our_header(), tmp_path) == (0, "")


@pytest.mark.parametrize(
    "right, wrong",
    [
        ("uint32_t sq_id;", "uint64_t sq_id;"),
        ("uint32_t wq_id;", "uint32_t id;"),
        ("MANADV_PD_FLAGS_SHORT_PDN = 1 << 0", "MANADV_PD_FLAGS_SHORT_PDN = 2"),
        ("uint64_t obj_type", "uint32_t obj_type"),
    ],
)
def test_the_comparison_with_stock_sees_a_change(right, wrong, tmp_path):
    abi_changed = 4
    assert compare_with_stock(our_header().replace(right, wrong), tmp_path)[0] & abi_changed

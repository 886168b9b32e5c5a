# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The manual pages say what the header says, and their C compiles."""

import re

import pytest
from host_tools import run

from manalab.paths import CHECKOUT
from manalab.stack import Stack, libdir

PROVIDER = CHECKOUT / "providers/mana"
FOLDERS = (PROVIDER, CHECKOUT / "selftest", CHECKOUT / "sim")
PAGES = sorted(page for folder in FOLDERS for page in folder.rglob("*.md"))
C_BLOCKS = {
    f"{page.stem}-{number}": block
    for page in PAGES
    for number, block in enumerate(re.findall(r"^```c\n(.*?)^```$", page.read_text(), re.M | re.S))
}


@pytest.mark.parametrize("name", C_BLOCKS)
def test_each_synopsis_and_example_compiles(name, tmp_path):
    source = tmp_path / "block.c"
    source.write_text(C_BLOCKS[name])
    include = libdir(Stack()).parent / "include"
    warnings = ("-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror")
    run("gcc", "-O2", *warnings, f"-I{include}", "-c", source, cwd=tmp_path)


def test_each_function_has_a_page_with_its_prototype_and_an_example():
    functions = re.findall(r"\b(manadv_\w+)\(", (PROVIDER / "manadv.h").read_text())
    assert functions
    for function in functions:
        assert f"{function}(" in C_BLOCKS[f"{function}.3-0"]
        assert f"{function}(" in C_BLOCKS[f"{function}.3-1"]


def test_the_pages_name_each_constant_and_member_of_the_header():
    header = (PROVIDER / "manadv.h").read_text()
    names = re.findall(r"MANADV_\w+", header) + re.findall(r"^\t.*\b(\w+);$", header, re.M)
    words = {word for page in PAGES for word in re.findall(r"\w+", page.read_text())}
    assert names and set(names) <= words

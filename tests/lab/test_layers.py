# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Lint refuses an include that goes up or across the provider's layers."""

import subprocess

import pytest

from manalab import layers

HEADERS = ("top.h", "manadv.h", "rdma/rc.h", "eth/raw.h", "queue/slot.h", "hw/ring.h")


@pytest.fixture
def faults_of(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return list(layers.faults(tmp_path, tmp_path / name))

    for header in HEADERS:
        write(header, "")
    return write


@pytest.mark.parametrize("form", ['#include "{}"', " # include<{}> /* why */"])
@pytest.mark.parametrize(
    "source, allowed",
    [
        ("a.c", set(HEADERS)),
        ("rdma/a.c", {"manadv.h", "rdma/rc.h", "queue/slot.h", "hw/ring.h"}),
        ("eth/deeper/a.h", {"manadv.h", "eth/raw.h", "queue/slot.h", "hw/ring.h"}),
        ("queue/a.c", {"manadv.h", "queue/slot.h", "hw/ring.h"}),
        ("hw/a.h", {"hw/ring.h"}),
    ],
)
def test_a_layer_includes_only_itself_and_those_below(faults_of, form, source, allowed):
    assert {header for header in HEADERS if not faults_of(source, form.format(header))} == allowed


@pytest.mark.parametrize("header", ['"rc.h"', '"../eth/raw.h"', "<rdma/../top.h>", '"/dev/null"'])
def test_a_path_that_is_not_from_the_root_is_refused(faults_of, header):
    [fault] = faults_of("rdma/a.c", f"\n#include {header}")
    assert "rdma/a.c:2: " in fault and "from the provider's root" in fault


def test_only_the_lowest_layer_is_kept_from_libibverbs(faults_of):
    text = "#include <rdma/mana-abi.h>\n#include <infiniband/verbs.h>\n#include <util/mmio.h>\n"
    assert faults_of("queue/a.c", text) == []
    [fault] = faults_of("hw/a.c", text)
    assert "hw/a.c:2: includes infiniband/verbs.h" in fault


def test_a_folder_that_is_no_layer_is_refused(faults_of):
    assert "misc/ is not a layer" in faults_of("misc/a.c", "")[0]


def test_lint_fails_for_a_wrong_include(lab, fresh_checkout):
    subprocess.run(["git", "init", "--quiet", fresh_checkout], check=True)
    header = fresh_checkout / "providers/mana/hw/wrong.h"
    header.parent.mkdir(exist_ok=True)
    header.write_text('#include "manadv.h"\n')
    run = lab("lint", header, checkout=fresh_checkout).finish()
    assert run.status == 1
    assert b"providers/mana/hw/wrong.h:1: includes manadv.h" in run.stdout

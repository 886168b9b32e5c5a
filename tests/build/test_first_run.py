# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The archive whose script tests a real adapter, and the workflow that runs it on GitHub."""

import re
import tarfile

import pytest
from host_tools import conda_environment, run

from manalab import packaging
from manalab.paths import CHECKOUT

SYSTEM = {"pristine": True, "packages": ("rpm",)}  # One boot serves test_packages.py too.
PASSES_ON_BOTH = "data/a_send_delivers_*"
NEEDS_INLINE_DATA = "inline/an_impossible_inline_size_is_refused_at_creation"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "prlimit", "-l8388608"]
HOME = "/tmp/a user: 'home'"


@pytest.fixture
def check_mana(guest):
    """Unpacks the archive as a user who is not root, and runs its script so."""
    archive = packaging.build("tar")[0].read_bytes()
    unpack = 'mkdir -p "$1" && tar -xz --strip-components=1 -C "$1" && chmod -R a-w "$1"'
    guest.run([*NOBODY, "sh", "-c", unpack, "sh", HOME], stdin=archive, trace=False)
    yield lambda *arguments: guest.run(
        [*NOBODY, f"{HOME}/check-mana", *arguments], check=False, trace=False, timeout=600)
    guest.run(["rm", "-r", HOME], trace=False)


def test_the_archive_holds_one_script_the_library_and_the_tools():
    with tarfile.open(*packaging.build("tar")) as archive:
        names = {member.name.partition("/")[2] for member in archive if not member.isdir()}
    assert names == {
        "check-mana", "bin/mana-selftest", "lib/libmana.so.1", "lib/libmana.so.1.100.0",
        "lib/libibverbs/libmana-rdmav34.so", "COPYING.md", "COPYING.GPL2", "COPYING.OpenIB",
        "bin/mana-inspect", "ucx.env",
    }  # fmt: skip


def test_the_archive_needs_no_glibc_after_2_34(tmp_path):
    run("tar", "-xf", *packaging.build("tar"), "--strip-components=1", "-C", tmp_path)
    versions = run("readelf", "-V", *tmp_path.glob("bin/*"), "lib/libmana.so.1", cwd=tmp_path)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", versions))) <= 34


@pytest.mark.guest(**SYSTEM)
def test_the_script_reports_the_machine_and_both_providers(guest, check_mana):
    report = check_mana("--timeout=120", PASSES_ON_BOTH, NEEDS_INLINE_DATA)
    machine, ours, own, result = re.split(r"(?m)^== .*\n", report.stdout)
    assert re.fullmatch(
        rf"distribution Debian GNU/Linux 13 .*\nkernel +Linux {guest.kernel}\..* x86_64\n"
        r"libibverbs +libibverbs\.so\.1\.14\.56\.1\npackage +libibverbs1 56\.1-.*\n"
        r"memlock +8388608 bytes\n\n", machine)  # fmt: skip
    assert "provider libmana.so.1.100.0\n" in ours and " passed, 0 failed" in ours
    assert "provider libmana.so.1.0.56.1\n" in own and f"FAIL   {NEEDS_INLINE_DATA}" in own
    assert all(re.search(r"(?m)^limits +max_qp_wr \d+", section) for section in (ours, own))
    assert result == "libmana passed. The machine's own provider failed some steps.\n"
    assert (report.status, report.stderr) == (0, "")


@pytest.mark.guest(**SYSTEM)
def test_the_script_says_why_it_cannot_run(check_mana):
    report = check_mana("--timeout=120", "--device=absent")
    assert "there is no device named 'absent'" in report.stdout
    assert "libmana could not run." in report.stdout and report.status == 2


@pytest.mark.long
def test_actionlint_finds_nothing_in_the_workflows(tmp_path):
    actionlint = conda_environment(tmp_path / "conda", "actionlint") / "bin/actionlint"
    workflows = list(CHECKOUT.glob(".github/workflows/*.yml"))
    assert workflows and run(actionlint, *workflows) == ""

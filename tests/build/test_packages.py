# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The .deb and .rpm files: what is in them, and how they take stock's place and give it back."""

import re
import shutil
from pathlib import Path

import main_job
import pytest
from host_tools import attempt, run

from manalab import packaging, tree
from manalab.paths import CHECKOUT

DEBS = ["libmana-dev", "libmana1", "mana-inspect", "mana-selftest", "manasim"]
SYSTEM = {"pristine": True, "packages": ("rpm",)}
# The upstream versions of its libraries, under its names for them.
UBUNTU_24_04 = {
    "libc6": "2.39-0", "libjson-c5": "0.17-0", "libpcap0.8t64": "1.10.4-0",
    "zlib1g": "1:1.3.dfsg-0",
}  # fmt: skip

# Each file where a package could leave one, with its link's target, size and time.
_LIBDIR = f"/{tree.LIBRARIES}"
INVENTORY = f"""
    find {_LIBDIR} {_LIBDIR}/libibverbs {_LIBDIR}/pkgconfig /usr/lib64 /usr/bin /usr/include \
        /usr/include/infiniband /usr/share/doc /usr/share/licenses /usr/share/lintian/overrides \
        /usr/share/man/man[137] /etc/ld.so.conf.d /etc/libibverbs.d /var/lib/dpkg/info \
        -maxdepth 1 -name '*mana*' -printf '%p %l %s\\n' 2>/dev/null | sort
    dpkg-divert --list '*mana*'
    ldconfig -p | grep libmana
    cat /etc/libibverbs.d/mana.driver
"""


def offer(guest, files):
    return [shutil.copy(file, guest.directory) for file in files]


def in_tree(package, kind, *command):
    return run(*packaging.in_tree((package,), packaging.OUTPUT / kind, command))


def sh(guest, argv, **options):
    return guest.run(argv, trace=False, timeout=600, **options)


def assert_answers(guest, provider):
    """Through the provider link, and through the libmana.so.1 that DPDK's driver links."""
    assert main_job.list_device(guest).provider == provider
    assert guest.run(["env", "LD_PRELOAD=librte_net_mana.so.25", "true"]).provider == provider


def assert_the_main_job_runs_on(guest, provider):
    assert {step(guest).provider for step in main_job.STEPS} == {provider}


def test_the_library_and_both_kinds_of_package_have_one_version():
    version = re.search(r"libmana VERSION (\S+)", (CHECKOUT / "CMakeLists.txt").read_text())
    assert version
    for file, pattern in [
        ("providers/mana/CMakeLists.txt", r"set\(version (1\.100\.\d+)"),
        ("debian/changelog", r"\((.*)\)"),
        ("redhat/libmana.spec", r"Version: +(\S+)"),
    ]:
        assert re.findall(pattern, (CHECKOUT / file).read_text())[0] == version[1], file


@pytest.mark.long
def test_lab_package_prints_the_path_of_each_package():
    lines = run(CHECKOUT / "lab", "package").splitlines()
    printed = [line for line in lines if not line.startswith("lab: ")]
    assert printed == [str(file) for kind in packaging.FORMATS for file in packaging.build(kind)]
    assert [file.name.split("_")[0] for file in packaging.build("deb")] == DEBS


@pytest.mark.long
def test_lintian_finds_nothing():
    names = [file.name for file in packaging.build("deb")]
    options = ("--allow-root", "--display-info", "--fail-on=error,warning,info")
    assert in_tree("lintian", "deb", "lintian", *options, *names) == ""


@pytest.mark.long
@pytest.mark.guest(**SYSTEM)
def test_the_debs_replace_stock_until_they_are_removed(guest):
    debs = offer(guest, packaging.build("deb"))
    distribution = offer(guest, packaging.distribution_debs("ibverbs-providers", "libibverbs-dev"))
    # An emulated CPU takes minutes to index the manual pages.
    sh(guest, ["rm", "-f", "/var/lib/man-db/auto-update"])
    before = sh(guest, INVENTORY).stdout
    assert_answers(guest, "stock")

    for change in (
        ["dpkg", "--install", *debs],
        ["ldconfig"],
        ["dpkg", "--install", *distribution],
        ["dpkg", "--install", *debs[:2]],
    ):
        sh(guest, change)
        assert_answers(guest, "ours")
    assert sh(guest, ["dpkg", "--verify", *DEBS]).stdout == ""
    assert_the_main_job_runs_on(guest, "ours")
    selftest = guest.run(["mana-selftest", "--timeout=120", "data/a_send_delivers_*", "*/new-cq"])
    assert selftest.provider == "ours"
    guest.start("echo $$ > server; exec ibv_rc_pingpong -d mana_0 -g 1")
    guest.wait_until("mana-inspect $(cat server) | grep -q ' RC  *INIT '")

    sh(guest, ["dpkg", "--remove", *DEBS])
    assert_answers(guest, "stock")
    assert main_job.send_with_dpdk(guest).provider == "stock"
    sh(guest, ["dpkg", "--purge", *DEBS])
    assert sh(guest, INVENTORY).stdout == before


def simulate_install(directory, installed):
    """What apt says to our packages on a system that has only these others."""
    debs = [f"./{Path(shutil.copy(deb, directory)).name}" for deb in packaging.build("deb")]
    (directory / "status").write_text("\n".join(
        f"Package: {name}\nStatus: install ok installed\nArchitecture: amd64\nVersion: {version}\n"
        for name, version in installed.items()
    ))  # fmt: skip
    only_those = [
        "-oDir::State::status=/mnt/status", "-oDir::Etc::SourceList=/dev/null",
        "-oDir::Cache=/tmp", "-oDir::Log=/tmp",
    ]  # fmt: skip
    install = ["apt-get", *only_those, "--simulate", "install", *debs]
    return attempt(*packaging.in_tree((), directory, install))


@pytest.mark.parametrize("version, accepted", [
    ("44.0-2", False), ("45.0-1", True), ("50.0-2ubuntu0.2", True), ("56.4-1", True),
    ("57.0-1", False), ("65.0-1", False),
])  # fmt: skip
def test_apt_takes_the_debs_on_ubuntu_24_04_with_rdma_core_45_to_56(tmp_path, version, accepted):
    rdma_core = dict.fromkeys(("libibverbs1", "libibverbs-dev", "ibverbs-providers"), version)
    status, output = simulate_install(tmp_path, UBUNTU_24_04 | rdma_core)
    assert (status == 0) == accepted, output
    assert ("Inst libmana1" if accepted else "Depends: libibverbs1") in output


@pytest.mark.long
def test_the_rpms_list_the_library_the_link_the_header_and_the_pages():
    rpms = [file.relative_to(packaging.OUTPUT / "rpm") for file in packaging.build("rpm")]
    query = ("rpm", "--dbpath=/tmp/rpmdb", "--query", "--package", *rpms)
    assert set(in_tree("rpm", "rpm", *query, "--list").splitlines()) >= {
        "/usr/lib64/libmana/libmana.so.1",
        "/usr/lib64/libmana/libmana.so.1.100.0",
        "/usr/lib64/libmana/libibverbs/libmana-rdmav34.so",
        "/usr/lib64/libmana/pkgconfig/libmana.pc",
        "/usr/include/libmana/infiniband/manadv.h",
        "/usr/share/libmana/ucx.env",
        "/usr/share/man/man1/mana-inspect.1.gz",
        "/usr/share/man/man1/mana-selftest.1.gz",
        "/usr/share/man/man1/manasim.1.gz",
        "/usr/share/man/man3/manadv_alloc_pd.3mana.gz",
        "/usr/share/man/man3/manadv_init_obj.3mana.gz",
        "/usr/share/man/man3/manadv_set_context_attr.3mana.gz",
        "/usr/share/man/man7/manadv.7mana.gz",
    }
    assert "libibverbs(x86-64) >= 45\n" in in_tree("rpm", "rpm", *query, "--requires")
    assert "libibverbs(x86-64) >= 57\n" in in_tree("rpm", "rpm", *query, "--conflicts")


@pytest.mark.long
@pytest.mark.guest(**SYSTEM)
def test_the_rpm_replaces_stock_until_it_is_erased(guest):
    """On Debian, whose ld.so.conf.d and libibverbs.d work as an RPM distribution's do."""
    rpms = offer(guest, [rpm for rpm in packaging.build("rpm") if rpm.match("libmana1-*")])
    before = sh(guest, INVENTORY).stdout
    for options in (["--install"], ["--reinstall"]):
        sh(guest, ["rpm", *options, "--nodeps", *rpms])
        assert_answers(guest, "ours")
    assert_the_main_job_runs_on(guest, "ours")
    sh(guest, ["rpm", "--erase", "--nodeps", "libmana1", "libmana1-devel"])
    assert_answers(guest, "stock")
    assert sh(guest, INVENTORY).stdout == before

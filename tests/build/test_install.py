# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A user's way in without the lab: clone, cmake, build, install, pkg-config."""

import re
import shlex
from pathlib import Path

import main_job
import pytest
from host_tools import PROVIDER_ALONE, build, configure_command, files_under, run

from manalab.paths import CHECKOUT

LIBRARY = "lib/libmana.so.1.100.0"
PROVIDER_FILES = {
    LIBRARY,
    "lib/libmana.so.1",
    "lib/libmana.so",
    "lib/libibverbs/libmana-rdmav34.so",
    "lib/pkgconfig/libmana.pc",
    "include/infiniband/manadv.h",
    "share/libmana/ucx.env",
    "share/man/man3/manadv_alloc_pd.3",
    "share/man/man3/manadv_init_obj.3",
    "share/man/man3/manadv_set_context_attr.3",
    "share/man/man7/manadv.7",
}
PROGRAM_FILES = {
    "bin/mana-inspect",
    "bin/mana-selftest",
    "bin/manasim",
    "share/man/man1/mana-inspect.1",
    "share/man/man1/mana-selftest.1",
    "share/man/man1/manasim.1",
}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A clone of the working tree as it would be committed."""
    origin, clone = tmp_path_factory.mktemp("origin"), tmp_path_factory.mktemp("clone")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    isolated = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
    run(*git, "init", "--bare", origin, env=isolated)
    for step in (["add", "--all"], ["commit", "--message=snapshot"]):
        run(*git, f"--git-dir={origin}", "--work-tree=.", *step, cwd=CHECKOUT, env=isolated)
    run(*git, "clone", origin.as_uri(), clone, env=isolated)
    return clone


@pytest.fixture(scope="module")
def built(clone):
    directory = clone / "build/provider"
    run(*configure_command(directory, "-DCMAKE_INSTALL_LIBDIR=lib", *PROVIDER_ALONE, source=clone))
    build(directory)
    return directory


def install(built, prefix):
    run("cmake", "--install", built, "--prefix", prefix)
    return prefix


def environment_for(prefix):
    """What Documentation/installing.md gives for an install in a prefix."""
    return {
        "LD_LIBRARY_PATH": f"{prefix}/lib",
        "RDMAV_DRIVERS": f"{prefix}/lib/libibverbs/libmana",
    }


def providers_loaded(result):
    return {path for path in result.libraries if path.name.startswith("libmana")}


def test_an_install_holds_the_provider_and_nothing_of_rdma_core(built, tmp_path):
    prefix = install(built, tmp_path)
    assert files_under(prefix) == PROVIDER_FILES
    for link in ("libmana.so", "libmana.so.1", "libibverbs/libmana-rdmav34.so"):
        assert (prefix / "lib" / link).resolve() == prefix / LIBRARY
    assert not re.search("RPATH|RUNPATH", run("readelf", "--dynamic", prefix / LIBRARY))


def test_a_build_leaves_the_clone_clean(built, clone):
    assert run("git", "-C", clone, "status", "--porcelain") == ""


@pytest.mark.long
def test_a_build_with_no_option_also_installs_the_programs(clone, tmp_path):
    run(*configure_command(clone / "build/plain", source=clone))
    build(clone / "build/plain")
    assert files_under(install(clone / "build/plain", tmp_path)) == PROVIDER_FILES | PROGRAM_FILES


@pytest.mark.parametrize("compiler, language", [("gcc", "c"), ("g++", "c++")])
def test_a_program_built_through_pkg_config_runs_on_the_install(built, guest, compiler, language):
    prefix = install(built, guest.directory / "a prefix")
    # The host need not have libibverbs: the build's own stands in for it.
    search = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig:{built}/lib/pkgconfig"}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "libmana", env=search))
    assert {f"-I{prefix}/include", f"-L{prefix}/lib"} <= set(flags)
    program = guest.directory / "consumer"
    source = Path(__file__).with_name("consumer.c")
    run(compiler, "-Wall", "-Werror", "-x", language, source, "-o", program, *flags)

    result = guest.run([program], env=environment_for(prefix))
    entries = re.fullmatch(r"mana_0: a ring of (\d+) entries\n", result.stdout)
    assert entries and int(entries[1]) >= 128
    assert providers_loaded(result) == {prefix / LIBRARY}


@pytest.mark.parametrize("step", main_job.STEPS)
def test_the_main_job_runs_on_the_install(built, guest, step):
    prefix = install(built, guest.directory / "prefix")
    assert providers_loaded(step(guest, environment_for(prefix))) == {prefix / LIBRARY}

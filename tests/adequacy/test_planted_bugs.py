# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Plants each bug of bugs.py in a copy of the provider. The quick native tests must notice it."""

import functools

import pytest
from bugs import BUGS, Bug
from substitute import Substitute

from manalab import paths


@pytest.fixture(scope="module")
def sound_provider(tmp_path_factory):
    @functools.cache
    def under(sanitizer):
        directory = tmp_path_factory.mktemp(sanitizer)
        provider = Substitute(directory, sanitizer, f"-DMANA_SANITIZE={sanitizer}")
        return provider, provider.first_failure()

    return under


def with_bug(bug, sources):
    file = sources / bug.file
    sound = file.read_text() if file.exists() else ""
    assert sound.count(bug.right) == 1, f"{bug.file} has changed: bring bugs.py up to date"
    return sound.replace(bug.right, bug.wrong)


def test_a_bug_is_planted_only_where_its_text_stands_once(tmp_path):
    (tmp_path / "a.c").write_text("once twice twice")
    assert with_bug(Bug("good", "a.c", "once", "wrong"), tmp_path) == "wrong twice twice"
    for file, text in (("a.c", "twice"), ("a.c", "never"), ("gone.c", "once")):
        with pytest.raises(AssertionError, match=f"{file} has changed"):
            with_bug(Bug("stale", file, text), tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_planted(bug, sound_provider, capsys):
    faulty = with_bug(bug, paths.CHECKOUT / "providers/mana")
    provider, failure = sound_provider(bug.sanitizer)
    assert not failure, "a test fails with no bug planted"
    source = provider.sources / bug.file
    sound = source.read_text()
    source.write_text(faulty)
    try:
        failure = provider.first_failure()
    finally:
        source.write_text(sound)
    assert failure, "no test noticed"
    with capsys.disabled():
        print(f"\n{bug.name}: {failure}", end=" ")

# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Plants each bug of bugs.py in a copy of the provider. The quick native tests must notice it."""

import functools

import pytest
from bugs import BUGS
from substitute import Substitute

from manalab import paths

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def sound_provider(tmp_path_factory):
    @functools.cache
    def under(sanitizer):
        directory = tmp_path_factory.mktemp(sanitizer)
        provider = Substitute(directory, sanitizer, f"-DMANA_SANITIZE={sanitizer}")
        return provider, provider.first_failure()

    return under


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_planted(bug, sound_provider, capsys):
    original = paths.CHECKOUT / "providers/mana" / bug.file
    sound = original.read_text() if original.exists() else ""
    assert sound.count(bug.right) == 1, f"{bug.file} has changed: bring bugs.py up to date"

    provider, failure = sound_provider(bug.sanitizer)
    assert not failure, "a test fails with no bug planted"
    source = provider.sources / bug.file
    source.write_text(sound.replace(bug.right, bug.wrong))
    try:
        failure = provider.first_failure()
    finally:
        source.write_text(sound)
    assert failure, "no test noticed"
    with capsys.disabled():
        print(f"\n{bug.name}: {failure}", end=" ")

# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A verdict shows few reports, so it must begin with those that failed the run."""

import contextlib

import pytest

from manalab import model, paths
from manalab.config import Config
from manalab.errors import RefereeError


@pytest.mark.parametrize("excuse", ["allowed", "taken"])
def test_reports_that_fail_nothing_hide_no_other(excuse, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(paths.CHECKOUT / "tests/manasim")
    monkeypatch.setenv("MANASIM", str(model.program()))
    from clients import CONFIG, Qemu

    options = ("--allow=ring-overfilled",) if excuse == "allowed" else ()
    with model.start(Config(model_options=options), tmp_path) as adapters:
        with contextlib.closing(Qemu(tmp_path / model.adapter_socket(0))) as guest:
            guest.negotiate()
            driver = guest.driver()
            driver.open_channel()
            driver.create_pd()
            for _ in range(20):
                driver.overfill_receive_queue()
            guest.read(0, 4, CONFIG)
            if excuse == "taken":
                assert len(adapters.command("take-reports")["reports"]) == 20
            driver.close_channel()
        with pytest.raises(RefereeError) as verdict:
            adapters.finish()
    assert str(verdict.value).splitlines()[1].strip().startswith("adapter 0: leak: PD ")

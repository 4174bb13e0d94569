"""Site files that are edited, added or taken away while the service runs."""

import numpy as np
import pandas as pd
import pytest

from services.harness import SITE, Rig
from services.running_support import ROWS, values
from spanwatch.common.errors import InputError
from spanwatch.simulate import simulate
from spanwatch.site.file import parse_site
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.gateway.site_files import SiteFiles


def test_an_edited_site_file_takes_effect_and_a_broken_one_does_not(tmp_path):
    file = tmp_path / "site.toml"
    file.write_text(SITE)
    rig = Rig(tmp_path / "data")
    files = SiteFiles([tmp_path], rig.folder.site_copies)
    files.load()
    files.check(rig.service.watch)
    files.check(rig.service.watch)
    rig.post(ROWS[6:30])
    file.write_text(SITE + "tilt = { kind = 'tlit' }")
    files.check(rig.service.watch)
    with pytest.raises(InputError, match=r'did you mean "tilt".*last good version'):
        files.check(rig.service.watch)
    assert SiteFiles([file], rig.folder.site_copies).load() == [parse_site(SITE)]  # at a restart
    file.write_text(SITE + "tilt = { kind = 'tilt', red = { high = 1 } }")
    files.check(rig.service.watch)
    files.check(rig.service.watch)
    rig.post([each | {"tilt": 2} for each in ROWS[30:]])
    assert [a.channels for a in rig.store.alerts() if a.category == "limit"] == [("tilt",)]
    assert len(values(rig)) == 53


def test_an_edit_keeps_what_unchanged_channels_have_learnt(tmp_path):
    bridge = simulate(responses=2, thermometers=1, days=12, interval="1h")
    rig = Rig(tmp_path, [bridge.site])
    rig.gateway.accept("simulated", Parsed(bridge.readings.iloc[:-5]), "test")
    edited = bridge.site.model_dump()
    edited["channels"]["new"] = {"kind": "tilt"}
    rig.gateway.set_site(type(bridge.site).model_validate(edited))
    rig.gateway.accept("simulated", Parsed(bridge.readings.iloc[-5:].assign(new=1.0)), "test")
    rig.drain()
    latest = rig.store.state("simulated").latest
    assert np.isfinite(latest["joint_1"]["expected"])
    assert np.isnan(latest["new"]["expected"])


def test_a_new_interval_is_applied_to_the_whole_record(rig):
    rig.post(ROWS)
    for interval, steps in (("1h", 9), ("20min", 27)):
        rig.gateway.set_site(
            parse_site(SITE.replace("[channels]", f'interval = "{interval}"\n[channels]'))
        )
        rig.drain()
        assert len(values(rig)) >= steps
        assert set(rig.store.results("b", "joint")["time"].diff().dropna()) == {
            pd.Timedelta(interval)
        }


def test_a_site_file_put_into_the_folder_is_served_without_a_restart(tmp_path):
    (tmp_path / "b.toml").write_text(SITE)
    rig = Rig(tmp_path / "data")
    files = SiteFiles([tmp_path], rig.folder.site_copies)
    files.load()
    (tmp_path / "c.toml").write_text(SITE.replace('id = "b"', 'id = "c"'))
    (tmp_path / "copy.toml").write_text(SITE)
    files.check(rig.service.watch)
    with pytest.raises(InputError, match=r'copy\.toml both have the id "b"'):
        files.check(rig.service.watch)
    rig.post(ROWS, bridge="c")
    assert len(values(rig, "c")) == 59


def test_the_alerts_of_a_bridge_that_is_no_longer_served_lie_still(tmp_path):
    Rig(tmp_path).post(ROWS[:7])
    assert Rig(tmp_path, [SITE.replace('id = "b"', 'id = "c"')]).store.alerts(only_open=True) == []
    assert len(Rig(tmp_path).store.alerts(only_open=True)) == 1

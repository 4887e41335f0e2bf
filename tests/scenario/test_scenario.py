import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim import NrsimError, Scenario
from nrsim.scenario.scenario import setting_fields

KEYS = sorted(dict(setting_fields()))


def test_a_file_changes_its_base(tmp_path):
    (tmp_path / "s.toml").write_text('base = "paper-sbp"\nduration_s = 1\n[gnb]\ncolumns = 16\n')
    assert Scenario.load(tmp_path / "s.toml") == Scenario.load("paper-sbp").override(
        {"duration_s": 1, "gnb.columns": 16}
    )


def test_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "s.toml").write_bytes(b"\xef\xbb\xbf[ue]\r\nspeed_kmph = 30\r\n")
    assert Scenario.load(tmp_path / "s.toml").ue.speed_kmph == 30


def test_a_model_is_found_beside_the_file(tmp_path):
    (tmp_path / "s.toml").write_text('predictor = "m.onnx"')
    assert Scenario.load(tmp_path / "s.toml").predictor == str(tmp_path / "m.onnx")


def test_numpy_values_are_taken():
    changed = Scenario().override({"network.sites": np.int64(19), "gnb.beam_zeniths_deg": np.array([100, 110])})
    assert (changed.network.sites, changed.gnb.beam_zeniths_deg) == (19, (100, 110))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ue.speed_kmh": 3}, "Did you mean 'ue.speed_kmph'"),
        ({"netwrk.isd_m": 3}, "Did you mean 'network.isd_m'"),
        ({"gnb.duration_s": 3}, "Did you mean 'duration_s'"),
        ({"seed": 3}, "use --seed"),
        ({"ue.speed_kmph": -1}, "ue.speed_kmph = -1: .* greater than or equal to 0"),
        ({"duration_s": float("nan")}, "duration_s = nan: .* finite"),
        ({"gnb.rows": True}, "gnb.rows = True: this is not an on/off"),
        ({"gnb.rows": 2.5}, "gnb.rows = 2.5"),
        ({"network.sites": 12}, "1, 7 or 19 in UMa"),
        ({"measurement.period_ms": 0.3}, "whole number of 0.125 ms slots"),
        ({"network.isd_m": 60}, "min_distance_m"),
    ],
)
def test_bad_settings_name_the_key_and_the_remedy(changes, message):
    with pytest.raises(NrsimError, match=message):
        Scenario().override(changes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"duration_s = = 1", "not valid TOML.*line 1"),
        ("duration_s = 1".encode("utf-16"), "Save it as UTF-8"),
        (b'base = "paper"', "no preset 'paper'"),
        (b"[gnb]\ncolums = 4", "Did you mean 'gnb.columns'"),
        (b"#" * 2_000_000, "at most"),
    ],
    ids=range(5),
)
def test_bad_files_name_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(NrsimError, match=f"s.toml: .*{message}"):
        Scenario.load(tmp_path / "s.toml")


@pytest.mark.parametrize("key", ["predictor", "monitoring.fallback"])
def test_a_scenario_file_cannot_run_python(tmp_path, key):
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "s.toml").write_text(f"{key} = '{tmp_path / 'code.py'}:Plugin'")
    with pytest.raises(NrsimError, match="only built-ins and"):
        nrsim.run(tmp_path / "s.toml")
    assert not (tmp_path / "ran").exists()


@given(
    st.sampled_from(KEYS),
    st.one_of(
        st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=5), st.lists(st.floats(), max_size=3)
    ),
)
def test_any_value_is_refused_by_name_or_survives_storage(key, value):
    try:
        scenario, refusal = Scenario().override({key: value}), None
    except NrsimError as error:
        refusal = str(error)
    if refusal is None:
        assert Scenario().override(scenario.model_dump(mode="json")) == scenario
    else:
        assert any(known in refusal for known in KEYS)


CLEAN = 'base = "paper-sbp"\nduration_s = 0.5\n\n[channel]\nmodel = "UMi"\nsoft_los = true\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("UMi", "umi").replace("paper-sbp", "Paper-SBP").replace("[channel]\nmodel", "[Channel]\nMODEL"),
    ],
)
def test_a_file_as_people_save_it_is_the_clean_one(tmp_path, text):
    (tmp_path / "clean.toml").write_text(CLEAN)
    (tmp_path / "SAVED.TOML").write_bytes(text.encode())
    assert Scenario.load(tmp_path / "SAVED.TOML") == Scenario.load(tmp_path / "clean.toml")
    assert Scenario.load(tmp_path / "SAVED.TOML").network.isd_m == 200


@pytest.mark.parametrize(
    ("clean", "typed", "cause"),
    [
        ("0.5", "0,5", "decimal point"),
        ("0.5", "0.5;", "semicolon"),
        ("true", "True", "small letters"),
        ('"UMi"', "UMi", "in quotes"),
        ('"UMi"', "\u201cUMi\u201d", "straight quotes"),
        ("base", "My study\nbase", "title"),
        ("soft_los", "Model = 'UMa'\nsoft_los", "channel.model is set twice"),
    ],
)
def test_a_slip_of_typing_is_named(tmp_path, clean, typed, cause):
    (tmp_path / "s.toml").write_bytes(CLEAN.replace(clean, typed).encode())
    with pytest.raises(NrsimError, match=cause):
        Scenario.load(tmp_path / "s.toml")


def test_many_sites_do_not_get_past_the_limit_on_ues():
    changes = {"network.site_positions_m": [(300 * site, 0) for site in range(64)], "network.ues_per_sector": 1000}
    with pytest.raises(nrsim.NrsimError, match="192,000 UEs, and the limit is 100,000"):
        nrsim.Scenario().override(changes)

import json

import pytest
from helpers import cli

from nrsim import NrsimError
from nrsim.study.calibration import calibrate, calibration_scenario
from nrsim.study.reference_curves import deviations, read_reference

CLEAN = """phase,scenario,frequency_ghz,config,metric,percentile,value
full,InH,30,1,asa_deg,10,20.5
full,InH,30,1,asa_deg,50,40
full,InH,30,2,sv1_db,50,9
large_scale,InH,30,,coupling_gain_db,50,-78.5
"""


@pytest.mark.parametrize(("model", "carrier_ghz"), [("UMa", 30), ("UMi", 6)])
@pytest.mark.parametrize(("phase", "config"), [("large_scale", None), ("full", 1), ("full", 2)])
def test_the_channel_meets_3gpps_curves(reference, model, carrier_ghz, phase, config):
    curves = calibrate(calibration_scenario(model, carrier_ghz), phase, config, ues=2850 if config else 5700)
    gaps = deviations(
        curves, read_reference(reference / "calibration" / f"{phase}.csv", model, carrier_ghz, phase, config)
    )
    assert len(gaps) >= 2
    for metric, gap in gaps.items():
        if metric.endswith("_db"):
            assert abs(gap["largest"]) < (1.5 if metric.endswith("sir_db") else 2.5), metric
        elif metric == "delay_spread_ns":
            # V16.1 itself lies this far below the 2016 curves, as docs/validation.md shows with Sionna.
            assert gap["median"] == pytest.approx(-20 if model == "UMa" else -26, abs=5)
        else:
            assert abs(gap["median"]) < 20, metric


def test_in_los_the_large_scale_gain_is_path_loss_and_antenna_gain():
    # Straight ahead at the tilt of 102°: 10 dB of array, 7.59 dB of element, and 102.71 dB of path loss.
    changes = {"channel.los": "always", "ue.indoor_share": 0, "network.sites": 1, "ue.positions_m": [[95.75, 55.28]]}
    gain_db = calibrate(calibration_scenario("UMa", 30, changes), ues=300)["coupling_gain_db"]
    assert gain_db[50] == pytest.approx(17.59 - 102.71, abs=0.7)
    assert gain_db[85] - gain_db[15] == pytest.approx(2 * 1.036 * 4, abs=1)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "3GPP curves\n\n" + CLEAN.replace(",", ";").replace(".", ",") + ";;;;;;\n",
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace(",30,1,", ", 30.0, 1.0, "),
    ],
    ids=["clean", "windows", "continental", "tabs", "floats"],
)
def test_a_reference_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "r.csv").write_bytes(text.encode())
    assert read_reference(tmp_path / "r.csv", "InH", 30, "full", None) == {"asa_deg": {10: 20.5, 50: 40}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("20.5", "n/a"), "line 2: 'n/a' is not a number"),
        (CLEAN.replace("20.5", "20,5"), "line 2 has 8 fields"),
        (CLEAN.replace(",10,", ",50,"), "line 3 gives asa_deg a second value"),
        (CLEAN.replace("large_scale", "large scale"), "line 5: .large scale. is neither large_scale nor full"),
        (CLEAN.replace("value", "x"), "one column named value"),
        (CLEAN.replace("InH", "UMa"), "no rows for full, InH, 30 GHz, config 1"),
    ],
    ids=range(6),
)
def test_a_bad_reference_names_the_cause(tmp_path, text, message):
    (tmp_path / "r.csv").write_text(text)
    with pytest.raises(NrsimError, match=message):
        read_reference(tmp_path / "r.csv", "InH", 30, "full", 1)


def test_a_setting_that_a_calibration_would_ignore_is_refused():
    with pytest.raises(NrsimError, match="plays no part"):
        calibration_scenario("UMa", 30, {"gnb.columns": 2})


def test_the_command_prints_json_plots_and_gives_the_deviations(tmp_path):
    (tmp_path / "r.csv").write_text(CLEAN)
    (tmp_path / "calibration-InH-30-GHz-large_scale.png").write_text("mine")
    done = cli("calibrate", "--model", "InH", "--ues", 300, "--reference", "r.csv", "--json", cwd=tmp_path)
    gain_db = json.loads(done.stdout)["coupling_gain_db"]
    assert list(gain_db) == [str(percentile) for percentile in range(5, 100, 5)]
    assert f"{gain_db['50'] + 78.5:+.1f} dB" in done.stderr
    assert sorted(path.read_bytes()[:4] for path in tmp_path.glob("*.png")) == [b"mine", b"\x89PNG"]

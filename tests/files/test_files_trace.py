"""Tables as people save them, read as traces."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nrsim.errors import NrsimError
from nrsim.files import delimited, table
from nrsim.files.trace import read_labels, read_trace

HEADER, ROWS = "time_s,ue,beam_0,beam_1,beam_2\n", "0,7,-71.5,-80.25,-90\n0.02,7,-72.5,,-91.125\n0,8,-61,-70.5,-81\n"
CLEAN = HEADER + ROWS
VALUES = [[-71.5, -80.25, -90], [-72.5, np.nan, -91.125], [-61, -70.5, -81]]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="t.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


VARIANTS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "continental": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t").upper(),
    "spaces": "# " + CLEAN.replace(",,", ",nan,").replace(",", "  "),
    "title": "Drive test, 28 GHz,,,\ncarrier,28,,,\n,,,,\n" + CLEAN,
    "long preamble": "# setting\n" * 300 + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n# a remark\n"),
    "trailing delimiters": HEADER + ROWS.replace("\n", ",\n", 2),
    "quoted": "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.split()),
    "typed": "Time (s), UE, Beam 1, Beam 2, Beam 3\n" + ROWS.replace("-", "\N{MINUS SIGN}").replace(",7", ", 7.0"),
    "units row": "time,ue,beam_0,beam_1,beam_2\ns,-,dBm,dBm,dBm\n" + ROWS,
    "milliseconds": CLEAN.replace("time_s", "time_ms").replace("0.02", "20"),
    "timestamps": HEADER.replace("_s", "")
    + ROWS.replace("0.02,", "2025-01-31T15:00:00.020+01:00,").replace("\n0,", "\n2025-01-31 14:00Z,")
    .replace("0,", "2025-01-31T14:00:00Z,", 1),
    "unordered": HEADER + "".join(ROWS.splitlines(True)[row] for row in (1, 0, 2)),
}  # fmt: skip


@pytest.mark.parametrize("name", VARIANTS)
def test_a_trace_reads_the_same_however_it_was_saved(saved, name):
    trace = read_trace(saved(VARIANTS[name], "T.CSV"))
    np.testing.assert_array_equal(trace.values, VALUES)
    assert (trace.labels.tolist(), trace.time_s.tolist()) == (["7", "7", "8"], [0, 0.02, 0])
    assert trace.unit == ("dbm" if name == "units row" else None)


@given(
    st.integers(0, 2**32),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (" ", "."), ("|", ".")]),
    st.sampled_from([None, "", "beam_", "RSRP "]),
    st.booleans(),
)
def test_what_pandas_writes_is_read_back_exactly(tmp_path_factory, seed, marks, prefix, index):
    rng = np.random.default_rng(seed)
    values = rng.normal(-80, 20, rng.integers(2, 14, 2))
    values[rng.random(values.shape) < 0.1] = np.nan
    values[0] = rng.normal(-80, 20, values.shape[1])
    frame, file = pd.DataFrame(values).add_prefix(prefix or ""), tmp_path_factory.mktemp("t") / "t.csv"
    header = prefix is not None
    frame.to_csv(file, sep=marks[0], decimal=marks[1], header=header, index=index and header, na_rep="NaN")
    if marks[0] == " " and index and header:
        file.write_text("index" + file.read_text())
    np.testing.assert_array_equal(read_trace(file).values, values)


def test_beams_go_by_number_and_other_columns_stay_out(tmp_path):
    values = np.random.default_rng(0).random((5, 12))
    frame = pd.DataFrame({f"beam_{beam + 1}_dBm": values[:, beam] for beam in range(12)}).sort_index(axis=1)
    frame = frame.assign(latitude=33.4, best_beam=3, ue="car", x_m=range(5), y_m=2.0, **{"pass": [1.0, 1, 2, 2, 2]})
    frame.index = [9, 3, 4, 5, 1]
    frame.to_csv(tmp_path / "t.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        trace = read_trace(tmp_path / name)
        np.testing.assert_array_equal(trace.values, values)
        assert (trace.labels.tolist(), trace.unit) == (["car/1"] * 2 + ["car/2"] * 3, "dbm")
        assert trace.xy_m.tolist() == [[x, 2] for x in range(5)]


def test_a_list_column_and_timestamps_in_parquet(tmp_path):
    times = pd.to_datetime([5000, 5020, 5060], unit="ms", utc=True)
    frame = pd.DataFrame({"timestamp": times, "power": [[1.0, 2], None, [3, None]], "tags": [["a"], [], ["b"]]})
    frame.to_parquet(tmp_path / "t.parquet")
    trace = read_trace(tmp_path / "t.parquet")
    np.testing.assert_array_equal(trace.values, [[1, 2], [np.nan, np.nan], [3, np.nan]])
    assert trace.time_s.tolist() == [0, 0.02, 0.06]


def test_lines_are_counted_across_blocks_and_quoted_line_breaks(saved, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 30)
    text = "b0,b1,note\n" + '-1.5,-2,"two\nlines"\n-3,-4,\n' * 150
    assert read_trace(saved(text)).values.tolist() == [[-1.5, -2], [-3, -4]] * 150
    with pytest.raises(NrsimError, match="line 452: 'x'"):
        read_trace(saved(text + "x,1,\n"))


BARE = "-71.5,-80.2,-90.1,-75.3,-70.1\n-72.5,-80.1,-91.2,-74.2,-70.6\n-71.1,-83.5,-92.7,-77.7,-73.2\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("time_s", "time"), "Rename it to time_s or time_ms"),
        (CLEAN.replace("time_s", "Time (min)"), "states no unit that nrsim knows"),
        (CLEAN.replace("0.02", "0"), "line 2 and line 3 have the same time"),
        (CLEAN.replace("0.02", "#DIV/0!"), "line 3: '#DIV/0!' is not a number"),
        (CLEAN.replace("-72.5", "-72,5"), "line 3 has 6 fields.*decimals with a point"),
        (CLEAN.replace("-72.5", "1+2j"), r"line 3: '1\+2j' is complex"),
        (CLEAN.replace(",", "\t").replace("-81", "1,234"), "line 4: '1,234' may be in thousands"),
        (CLEAN[:-5], "line 4 has 4 fields"),
        (CLEAN.replace("beam_2", "beam_3"), "'beam_3' stands where beam 2 is due"),
        (CLEAN.replace("beam_2", "baem_2"), "'baem_2' may be a beam"),
        (CLEAN + "Total,1,2,3,4\n", "line 5 is a summary"),
        ("time,b0,b1\n01/02/2025 10:00,1,2\n", "line 2: .* is not an ISO time"),
        ("a0,a1,c0,c1\n1,2,3,4\n", "Keep one series"),
        ("left,right\n1,2\n", "a column per beam.*left, right"),
        (BARE.replace("\n", "\n,,,,\n", 1), "line 2 .* a blank row or a lost sweep"),
        ("".join(f"{row / 50},{line}\n" for row, line in enumerate(BARE.split())), "column 1 rises like a time"),
        (BARE.replace("\n", ",33.42\n"), "column 6 is never negative"),
        ("-60,-30,0,30,60\n" + BARE, "first row is evenly spaced"),
        ("-71.5," * 20_000, "more than 10,000 fields"),
        ('b0,b1,note\n5,3,"open\n4,6,\n', "line 2: .* quotation marks"),
        (HEADER, "no rows"),
        ("", "no rows"),
    ],
    ids=range(22),
)
def test_what_is_wrong_or_ambiguous_is_named(saved, text, message):
    with pytest.raises(NrsimError, match=f"t.csv: .*{message}"):
        read_trace(saved(text))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((3, 4), complex), "is complex"),
        (np.array([{}, {}]), "not a whole .npy file of numbers"),
        (np.ones((2, 3, 4)), "Reshape"),
        (np.ones(4), "2 to 1024 beams, not 1"),
        (np.ones((0, 4)), "no rows"),
        (np.ones((20, 60)), "at most .* 1,000 values"),
    ],
    ids=range(6),
)
def test_unfit_arrays_are_refused(tmp_path, monkeypatch, array, message):
    monkeypatch.setattr(table, "MAX_CELLS", 1000)
    np.save(tmp_path / "t.npy", array)
    with pytest.raises(NrsimError, match=message):
        read_trace(tmp_path / "t.npy")


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.csv", "not UTF-8"), ("t.npy", "numpy.save"), ("t.parquet", "not a Parquet"), ("t.xlsx", "Save it as .csv")],
)
def test_files_of_another_kind_are_refused(tmp_path, name, message):
    with pytest.raises(NrsimError, match="cannot read"):
        read_trace(tmp_path / name)
    (tmp_path / name).write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(NrsimError, match=message):
        read_trace(tmp_path / name)


@pytest.mark.parametrize("text", ["1\n1\n12\n", "seq_index\n1.0\n1.0\n1.2e+01\n", ",run\n0,1\n1,1\n2,12\n"])
def test_labels_are_text_and_whole_floats_print_as_integers(saved, tmp_path, text):
    np.save(tmp_path / "l.npy", [[1.0], [1], [12]])
    assert read_labels(saved(text)).tolist() == read_labels(tmp_path / "l.npy").tolist() == ["1", "1", "12"]
    assert read_labels(saved("Pass\nrun 1\nrun 2\n")).tolist() == ["run 1", "run 2"]


def test_deepsense_is_read_as_it_is(reference):
    file = reference / "deepsense" / "scenario1_unit1_pwr_60ghz_1-2422.npy"
    np.testing.assert_array_equal(read_trace(file).values, np.load(file))
    assert len(read_labels(file.with_name("scenario1_seq_index_1-2422.npy"))) == 2422

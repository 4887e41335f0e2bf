"""Tables of a user's own naming hold what was recorded, wherever the drops ran and however they were stored."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nrsim
from nrsim.results.parts import read
from nrsim.results.tables import Place, Tables


@pytest.fixture(scope="module")
def tiny(small):
    return small.override({"duration_s": 0.04, "link.enabled": False})


def uneven(sim):
    """Drop 0 records nothing, and the others differ in their columns and types."""
    yield sim.wait(seconds=0.05)
    if sim.drop == 1:
        sim.record("notes", size=np.int32(3), table=None)
    if sim.drop == 2:
        sim.record("notes", size=0.5, word=np.str_("wide"))


EXPECTED = pd.DataFrame(
    {"drop": np.int32([1, 2]), "time_s": 0.05, "size": [3, 0.5], "table": np.nan, "word": [None, "wide"]}
)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("remote", [False, True])
def test_drops_that_differ_make_one_table(tiny, tmp_path, stored, remote):
    with ThreadPoolExecutor(1) as pool:
        out = tmp_path / "out" if stored else None
        result = nrsim.run(tiny, script=uneven, drops=3, out=out, executor=pool if remote else None)
    for each in (result, nrsim.load_result(out) if stored else pickle.loads(pickle.dumps(result))):
        pd.testing.assert_frame_equal(each.notes, EXPECTED)
        assert each.table("notes") is each.notes
        assert each.table_names[7:] == ["notes"]


def test_resuming_keeps_the_rows_and_replaces_a_lost_file(tiny, tmp_path):
    nrsim.run(tiny, script=uneven, drops=2, out=tmp_path)
    first = tmp_path / "notes" / "drop-00001.parquet"
    written = first.stat().st_mtime_ns
    pd.testing.assert_frame_equal(nrsim.run(tiny, script=uneven, drops=3, out=tmp_path).notes, EXPECTED)
    assert first.stat().st_mtime_ns == written

    shutil.rmtree(tmp_path / "notes")
    with pytest.raises(nrsim.NrsimError, match=r"drop-00001\.parquet is missing"):
        nrsim.load_result(tmp_path)
    pd.testing.assert_frame_equal(nrsim.run(tiny, script=uneven, drops=3, out=tmp_path).notes, EXPECTED)


NUMBERS = st.none() | st.booleans() | st.integers(-(2**40), 2**40) | st.floats(allow_nan=False)
ROWS = st.fixed_dictionaries({}, optional={"a": NUMBERS, "b": NUMBERS, "c": st.none() | st.text("xyß", max_size=3)})


@given(st.lists(ROWS, min_size=1, max_size=12), st.booleans())
def test_rows_come_back_as_they_were_recorded(small, rows, streamed):
    with (
        TemporaryDirectory() as folder,
        patch("nrsim.results.parts.ROWS_PER_GROUP", 2),
        patch("nrsim.results.recorded.ROWS_PER_GROUP", 2),
    ):
        tables = Tables(7, small, Place(Path(folder), Path(folder)) if streamed else None)
        for row in rows:
            tables.record("rows", **row)
        assert any(Path(folder).glob("*.part")) == (streamed and len(rows) >= 2)
        found = read([tables.close()["rows"]]).to_pylist()
        assert not any(Path(folder).glob("*.part"))
    absent = {name: None for row in rows for name in row}
    assert found == [{"drop": 7} | absent | row for row in rows]


@pytest.mark.parametrize("name", ["", "../up", "a/b", "Upper", "_x", "a\n", "x" * 65, "nul", "com1", "report", 3, []])
def test_a_name_that_is_no_safe_folder_is_refused(small, name):
    with pytest.raises(nrsim.NrsimError, match=r"cannot name a table|is taken"):
        Tables(0, small, None).record(name, x=1)


def test_no_table_can_hide_behind_an_attribute(tiny):
    names = [name for each in (nrsim.run(tiny), nrsim.DropTables(0, tiny, {})) for name in dir(each)]
    for name in names:
        with pytest.raises(nrsim.NrsimError):
            Tables(0, tiny, None).record(name, x=1)


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"x": "text"}, "text and numbers"), ({"y": [1]}, "not list"), ({"y": 2**63}, "64 bits"), ({"drop": 1}, "'drop'")],
)
def test_a_bad_row_names_the_script(tiny, columns, message):
    def careless(sim):
        sim.record("rows", x=1)
        sim.record("rows", **columns)

    with pytest.raises(nrsim.PluginError, match=f"careless.*{message}"):
        nrsim.run(tiny, script=careless)


def test_a_table_without_rows_is_empty_or_absent(tiny):
    result = nrsim.run(tiny, script=uneven, drops=2, summary_only=True)
    assert result.notes.empty
    assert list(result.notes) == ["drop", "time_s", "size", "table"]
    assert not hasattr(result, "note")
    with pytest.raises(nrsim.NrsimError, match="Did you mean 'notes'"):
        result.table("note")


def test_nothing_is_recorded_after_the_end(tiny):
    sim = nrsim.Simulation(tiny)
    sim.run()
    with pytest.raises(nrsim.NrsimError, match="is over"):
        sim.record("late", x=1)

"""The generalisation matrix of TR 38.843 6.3.1 and 6.3.2.4: models by their training, against test scenarios."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nrsim.errors import NrsimError, suggest
from nrsim.report.results_table import KPIS, RATES
from nrsim.report.sweep_table import differing_in_scenarios
from nrsim.report.table_entries import (
    Entry,
    RunEntry,
    Tabulated,
    entries_of,
    interval_notes,
    own_notes,
    truth_notes,
)
from nrsim.report.table_formats import BLANK, Table, cell_text, numbered
from nrsim.results.intervals import UNKNOWN, Estimate, estimate
from nrsim.results.summarised import label_of
from nrsim.training.provenance import Generalisation, generalisation, stored_conditions

_OF_THE_LOOP = {
    "served_within_1db": ("Served within 1 dB", ".1%"),
    "served_gap_db": ("Served L1-RSRP difference, dB", ".2f"),
    **{f"{key}.mean": (f"{name}, mean, Mbit/s", ".1f") for key, name in RATES.items()},
    **{f"{key}.p5": (f"{name}, 5th percentile, Mbit/s", ".1f") for key, name in RATES.items()},
}
_MOST_SETTINGS_IN_A_NAME = 3
_CASES = (
    "Case 1: trained on the test scenario alone. Case 2: not trained on it. Case 2A: fine-tuned on it. "
    "Case 3: trained on a mix that holds it. There is no case where the training or the test scenario is not known."
)


class _Cell(NamedTuple):
    entry: Entry
    model: str
    test: str
    about: Generalisation


def generalisation_table(results: Tabulated | Mapping[str, Tabulated], kpi: str = "top1") -> Table:
    """One KPI for each model on each test scenario, with the TR's case and the difference from Case 1.

    Args:
        results: the rows of `evaluate`, closed-loop results, or their folders; or a dict of those by test scenario.
        kpi: a key such as `top1`, `gap_db` or `by_instant.2.top1`; for closed-loop results also `throughput_mbps.p5`.

    Returns:
        A table with `frame`, `numbers`, `write(path)` and `files(stem)`, for CSV, Markdown and LaTeX.
    """
    name, form = _name_and_form(kpi)
    cells = _cells(results)
    if all(np.isnan(cell.entry.figure(kpi).value) for cell in cells) and kpi not in KPIS:
        raise NrsimError(f"None of these results has the figure '{kpi}'.")
    texts: dict[tuple[str, str], dict[str, str]] = {}
    numbers = []
    for cell in cells:
        value = cell.entry.figure(kpi)
        reference = _case1_for(cell, cells)
        difference = UNKNOWN if reference is None else _difference(cell.entry, reference.entry, kpi)
        lines = {
            name: cell_text(value, form),
            "Case": cell.about.case or BLANK,
        }
        if reference is not None:
            lines["Difference from Case 1"] = cell_text(difference, f"+z{form}")
        for line, text in lines.items():
            texts.setdefault((_heading(cell), line), {})[cell.test] = text
        numbers.append(
            {"model": cell.model, "trained_on": "; ".join(cell.about.trained_on), "test": cell.test, "kpi": kpi}
            | value._asdict()
            | {"case": cell.about.case, "differs_in": "; ".join(cell.about.differs_in)}
            | dict(zip(("difference", "difference_low", "difference_high"), difference, strict=True))
            | {"case1_model": reference and reference.model}
        )
    tests = list(dict.fromkeys(cell.test for cell in cells))
    index = pd.MultiIndex.from_tuples(texts, names=["section", "row"])
    frame = pd.DataFrame([[row.get(test, BLANK) for test in tests] for row in texts.values()], index, tests)
    entries = [cell.entry for cell in cells]
    notes = [*interval_notes(entries), _CASES, *_references(numbers, form), *truth_notes(entries), *own_notes(entries)]
    return Table(f"Generalisation, as in TR 38.843 6.3.2.4: {name}", frame, pd.DataFrame(numbers), notes)


def _name_and_form(kpi: str) -> tuple[str, str]:
    known = KPIS | _OF_THE_LOOP
    if (at := re.fullmatch(r"by_instant\.([1-9][0-9]*)\.(\w+)", str(kpi))) and at[2] in KPIS:
        name, form = KPIS[at[2]]
        return f"{name}, instant {at[1]}", form
    if not isinstance(kpi, str) or kpi not in known:
        raise NrsimError(f"A matrix has no KPI '{kpi}'. {suggest(str(kpi), known)}")
    return known[kpi]


def _cells(results: Any) -> list[_Cell]:
    if isinstance(results, Mapping) and results and "predictor" not in results:
        named = [(str(test), entry) for test, given in results.items() for entry in entries_of(given)]
        tests = [test for test, _ in named]
        entries = [entry for _, entry in named]
    else:
        entries = entries_of(results)
        tests = _test_names(entries)
    # Two files of one name, such as train's model.onnx, are two models.
    models = _distinct([(_model_name(entry), entry.model.get("sha256")) for entry in entries])
    cells: dict[tuple[str, str], _Cell] = {}
    for entry, model, test in zip(entries, models, tests, strict=True):
        if (model, test) in cells:
            raise NrsimError(
                f"There are two results of {model} on {test}. Leave one out, or name the tests: {{'name': results}}."
            )
        cells[model, test] = _Cell(entry, model, test, _generalisation(entry))
    return list(cells.values())


def _distinct(things: Sequence[tuple[str, Hashable]]) -> list[str]:
    """A name for each, from its own and from what tells it apart from others of that name."""
    different = list(dict.fromkeys(things))
    names = dict(zip(different, numbered([name for name, _ in different]), strict=True))
    return [names[thing] for thing in things]


def _model_name(entry: Entry) -> str:
    """With the arguments that a comparison varied."""
    settings = entry.result.summary.get("settings") or {} if isinstance(entry, RunEntry) else {}
    return label_of(entry.predictor, {key: value for key, value in settings.items() if key.startswith("predictor.")})


def _test_names(entries: Sequence[Entry]) -> list[str]:
    """A data set has a name. A scenario is named by the settings in which the scenarios differ, if those are few."""
    differing = differing_in_scenarios([entry.result for entry in entries if isinstance(entry, RunEntry)])
    tests: list[tuple[str, Hashable]] = []
    for entry in entries:
        if not isinstance(entry, RunEntry):
            tests.append((entry.row["data"], (entry.row["split"], entry.model.get("side"))))
            continue
        values = entry.result.scenario.values()
        varied = [key for key in entry.result.summary.get("settings") or () if key in differing]
        shown = differing if len(differing) <= _MOST_SETTINGS_IN_A_NAME else varied
        name = ", ".join(f"{key}={values[key]}" for key in shown) or "Scenario"
        tests.append((name, repr([values[key] for key in differing])))
    return _distinct(tests)


def _generalisation(entry: Entry) -> Generalisation:
    if not isinstance(entry, RunEntry):
        return Generalisation(**entry.row["generalisation"])
    manifest = entry.result.manifest
    # Once an event has swapped the model, the figures are of two.
    test = None if manifest.get("swaps") else stored_conditions(manifest, entry.result.scenario)
    return generalisation(entry.model, test)


def _heading(cell: _Cell) -> str:
    names = cell.about.trained_on
    if not names:
        return cell.model
    return f"{cell.model}, trained on {', '.join(names) if len(names) <= 3 else f'{len(names)} data sets'}"


def _case1_for(cell: _Cell, cells: Sequence[_Cell]) -> _Cell | None:
    """The first model that is Case 1 on the same test, and is shown as much. Otherwise more than training differs."""

    def inputs(each: _Cell) -> list[Any]:
        return [each.entry.model.get(key) for key in ("set_b", "set_b_codebook", "history", "side")]

    if cell.about.case in (None, "1"):
        return None
    alike = (each for each in cells if each.test == cell.test and inputs(each) == inputs(cell))
    return next((each for each in alike if each.about.case == "1"), None)


def _difference(entry: Entry, reference: Entry, kpi: str) -> Estimate:
    """Its interval is paired, and so it needs the same drops in both."""
    value = entry.figure(kpi).value - reference.figure(kpi).value
    own = entry.draws(kpi)
    theirs = reference.draws(kpi)
    if own is None or theirs is None or entry.same_drops != reference.same_drops:
        return UNKNOWN._replace(value=value)
    return estimate(own - theirs, entry.drops)._replace(value=value)


def _references(numbers: Sequence[Mapping[str, Any]], form: str) -> list[str]:
    pairs = dict.fromkeys(f"{row['case1_model']} on {row['test']}" for row in numbers if row["case1_model"])
    unit = ", in percentage points," * form.endswith("%")
    return [f"Differences{unit} are from: {'; '.join(pairs)}."] if pairs else []

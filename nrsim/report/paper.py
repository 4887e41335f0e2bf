"""The report of `nrsim paper`: Figures 6 to 20, and each stated number beside nrsim's."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from nrsim.plugins.catalog import model_card
from nrsim.report.accuracy import plot_gap, plot_top_k
from nrsim.report.comparison import about
from nrsim.report.geometry import plot_accuracy_map, plot_gap_map
from nrsim.report.page import Panel, Section, report_folder, write_page
from nrsim.report.style import own_palette
from nrsim.report.throughput import plot_ratios, ratio_table
from nrsim.results.comparison import Comparison
from nrsim.results.result import Result
from nrsim.study.paper import COLUMNS, OWN, SIZES, SPEEDS_KMPH, Runs
from nrsim.study.paper_claims import NARROW, TOLERANCE, WIDE, claims, table_ii

_RULE = (
    "In percent, unless a row says Mbit/s; the paper's rates are read as kbit/s, though it prints Mbps. Brackets hold "
    f"95% intervals over drops. A number holds if that of the paper's recipe lies within {TOLERANCE} points of it, and "
    "a change has the same sign. It is unsettled if only the interval comes that near. Absolute rates are fitted, and "
    "not reproduced: the presets' layers, frame and car loss were chosen to match them. The last column has "
    "nrsim's own models in the place of the paper's."
)


def claims_text(table: pd.DataFrame) -> pd.DataFrame:
    recipe, own = (table[column].map("{:.1f}".format) for column in ("recipe", "own"))
    paper = (table.bound + " " + table.paper.map("{:g}".format)).str.strip()
    columns = {"Figure": table.figure, "Claim": table.claim, "Paper": paper, "Its recipe": recipe, "Holds": table.holds}
    return pd.DataFrame(columns | {"nrsim's own": own.mask(own == recipe, "the same")})


def table_ii_text(table: pd.DataFrame) -> pd.DataFrame:
    def mark(row: pd.Series) -> str:
        return f"{'✓' if row.recommended else '✗'} {row.ratio:.3f}"

    text = table.assign(text=table.apply(mark, axis=1)).pivot_table("text", "model", "percentile", "first", sort=False)
    paper = table.groupby("model", sort=False).by_the_paper.agg(lambda marks: " ".join("✗✓"[int(m)] for m in marks))
    text = text.rename(columns="{}th percentile".format).assign(Paper=paper.where(paper.index.isin(OWN), ""))
    return text.reset_index(names="Model")


def complexity() -> pd.DataFrame:
    """From the models' cards, beside the limits of section V-F."""
    rows = []
    for name in (each for pair in OWN.items() for each in pair):
        [sizes] = re.findall(r"([\d,]+) parameters, ([\d,]+) FLOPs a prediction, ([\d,]+) bytes", model_card(name))
        limits = (200_000, 2_000_000, 10**6) if name.endswith("_32") else (150_000, 1_200_000, 10**6)
        fits = all(int(size.replace(",", "")) <= limit for size, limit in zip(sizes, limits, strict=True))
        rows.append((name, *sizes, "; ".join(f"{limit:,}" for limit in limits), "yes" if fits else "no"))
    return pd.DataFrame(rows, columns=["Model", "Parameters", "FLOPs", "Bytes", "The paper's limits", "Within them"])


def _studies(results: Comparison) -> Iterator[Section]:
    find = Runs(results, own=False)

    def pair(name: str, setting: str = "") -> list[Result]:
        return [find(name, setting), find(OWN[name], setting)]

    def section(
        title: str, numbers: tuple[int | None, int, int], models: list[Result], rivals: list[Result], baseline: Result
    ) -> Section:
        top_k, gap, ratios = numbers
        scored = models + [each for each in rivals if each.summary["predictor"] != "exhaustive"]
        panels = [Panel.of(f"figure-{top_k}", f"Figure {top_k}", plot_top_k, scored)] if top_k else []
        panels.append(Panel.of(f"figure-{gap}", f"Figure {gap}", plot_gap, scored))
        table = ratio_table(rivals + models, [baseline] * len(rivals + models))
        return Section(
            title,
            figures=[
                *panels,
                Panel(f"figure-{ratios}", f"Figure {ratios}", plot_ratios, table, [*rivals, *models, baseline]),
            ],
        )

    yield section("Wide against narrow beams", (6, 7, 8), pair(WIDE) + pair(NARROW), [], find(NARROW))
    models = [each for n in SIZES for each in pair(f"sbp2_{n}_64")]
    rivals = [find(f"bl_{n}_64") for n in SIZES]
    yield section("The size of Set B", (9, 10, 11), models, rivals, find("sbp2_32_64"))
    arrays = ["", *(f"gnb.columns={columns}" for columns in COLUMNS)]
    models = [each for a in arrays for each in pair(NARROW, a)]
    rivals = [find("exhaustive", a) for a in arrays]
    yield section("Other arrays", (None, 12, 13), models, rivals, find("exhaustive"))
    models = [each for n in SIZES for each in pair(f"tbp_{n}_32")]
    rivals = [find(f"snh_{n}_32") for n in SIZES]
    yield section("Temporal prediction", (14, 15, 16), models, rivals, find("snh_32_32"))
    speeds = ["", *(f"ue.speed_kmph={speed}" for speed in SPEEDS_KMPH)]
    models = [each for s in speeds for each in pair("tbp_32_32", s)]
    rivals = [find("snh_32_32", s) for s in speeds]
    yield section("Other speeds", (17, 18, 19), models, rivals, find("tbp_32_32"))
    yield Section(
        "Around one site",
        figures=[
            Panel.of(f"figure-20{part}-{name}", f"Figure 20({part}), {name}", plot, [each])
            for each in pair("sbp2_8_64", "network.sites=1")
            for name in [each.summary["predictor"]]
            for part, plot in (("a", plot_accuracy_map), ("b", plot_gap_map))
        ],
    )


def _in_columns(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """With each column of estimates as three of numbers."""
    for name in names:
        value, low, high = zip(*table[name], strict=True)
        table = table.assign(**{name: value, f"{name}_low": low, f"{name}_high": high})
    return table


def write_paper_report(results: Comparison, out: str | os.PathLike[str]) -> Path:
    folder = report_folder(out)
    stated = claims(results)
    advice = table_ii(results)
    sizes = complexity()
    rule = "Throughput over that of exhaustive, or of snh_32_32 for a temporal model. ✓ is 0.95 or more."
    sections = [
        Section("The paper's numbers", _RULE, claims_text(stated)),
        Section("Table II", rule, table_ii_text(advice)),
        *_studies(results),
        Section("Model complexity", table=sizes),
    ]
    tables = {"claims": _in_columns(stated, "recipe", "own"), "table-ii": _in_columns(advice, "ratio")}
    text = f"{about(results[0])} Spatial drops last {results[0].scenario.duration_s:g} s, and temporal ones "
    text += f"{results[-1].scenario.duration_s:g} s."
    notes = [note for note in results.notes() if "was trained on" not in note]
    # The paper has more predictors than there are colours. Those that share a figure get theirs together, and differ.
    with own_palette([]):
        return write_page(folder, "arXiv 2404.15326 in nrsim", text, notes, sections, tables | {"complexity": sizes})

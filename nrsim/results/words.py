"""Keys as words with units, for readers. They are derived from the key, so a new setting or KPI needs no entry here."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from nrsim.results.shown_figures import GROUPS
from nrsim.results.summarised import Summarised

# By the end of a key.
_UNITS = {
    "per_ue_s": "per UE and s", "per_cell_s": "per cell and s", "per_s": "per s", "per_km": "per km",
    "s": "s", "ms": "ms", "us": "µs", "ns": "ns", "slots": "slots",
    "db": "dB", "dbm": "dBm", "dbi": "dBi", "hz": "Hz", "khz": "kHz", "mhz": "MHz", "ghz": "GHz",
    "m": "m", "km": "km", "kmph": "km/h", "deg": "°", "rpm": "rpm",
    "bps": "bit/s", "kbps": "kbit/s", "mbps": "Mbit/s", "gbps": "Gbit/s", "kb": "kB", "mb": "MB",
    "w": "W", "mw": "mW", "j": "J", "mj": "mJ", "uj": "µJ",
}  # fmt: skip
_ACRONYMS = (
    "asa", "asd", "bler", "csi", "dl", "isd", "kpi", "los", "ltm", "mcs", "mor", "pdcch", "rs", "rsrp", "sinr", "sir",
    "snr", "ssb", "sv", "tci", "tdd", "ue", "ul", "zsa", "zsd",
)  # fmt: skip
_SPELLINGS = {word: word.upper() for word in _ACRONYMS} | {
    "gnb": "gNB", "gnbs": "gNBs", "ues": "UEs", "prbs": "PRBs", "kpis": "KPIs", "rx": "Rx", "tx": "Tx",
    "perceived": "perceived throughput",
}  # fmt: skip
_PHRASES = {
    r"\bCSI RS\b": "CSI-RS",
    r"\btop ?(\d+|k)\b": lambda found: f"Top-{found[1].upper()}",
    r"\b(\d+)db\b": r"\1 dB",
    r"\b(option)(\d)\b": r"\1 \2",
    r"\b(?:[ntp]|sv)\d+\b": lambda found: found[0].upper(),
}
STATISTIC_WORDS = {
    "p5": "5th percentile",
    "p50": "median",
    "p95": "95th percentile",
    "mean": "mean",
    "geomean": "geometric mean",
}
_IN_TABLES = {each.key: each for figures in GROUPS.values() for each in figures}
_NAMED_IN_A_BENCHMARK = ("signalling.reports", "measurement.period_ms", "result")
PERCENT = "%"


class Quantity(NamedTuple):
    """What a key stands for. A share has the unit `PERCENT`, though its values run from 0 to 1."""

    words: str
    unit: str = ""

    @property
    def name(self) -> str:
        """With a capital, unless the first word has capitals of its own, as gNB has."""
        is_plain = self.words.partition(" ")[0].islower()
        return self.words[0].upper() + self.words[1:] if is_plain else self.words

    @property
    def title(self) -> str:
        """For an axis: "Measurement period (ms)"."""
        if self.unit.startswith("per "):
            return f"{self.name} {self.unit}"
        return f"{self.name} ({self.unit})" if self.unit else self.name


def words_of(key: str) -> str:
    """`csi_rs_report` is "CSI-RS report"."""
    words = " ".join(_SPELLINGS.get(word, word) for word in re.split(r"[._]+", key) if word)
    for pattern, phrase in _PHRASES.items():
        words = re.sub(pattern, phrase, words)  # type: ignore[call-overload]
    return words or key


def quantity_of(key: str) -> Quantity:
    """Of a setting, a predictor's argument or a column. The unit is read from the end of the key."""
    for ending, unit in _UNITS.items():
        if key.endswith(f"_{ending}"):
            return Quantity(words_of(key.removesuffix(f"_{ending}")), unit)
    return Quantity(words_of(key))


def figure_quantity(key: str) -> Quantity:
    """Of a figure of the summary, such as `top1`, `energy_mj.p5` or `by_instant.2.gap_db`."""
    name, *parts = key.split(".")
    if name == "by_instant":
        words, unit = figure_quantity(parts[1])
        return Quantity(f"{words}, instant {parts[0]}", unit)
    words, unit = quantity_of(name)
    if shown := _IN_TABLES.get(name):
        words = shown.title.removesuffix(f", {unit}").removesuffix(f" {unit}")
    if name.endswith("_share") or name.startswith("mor_option") or (shown and shown.form.endswith("%")):
        unit = PERCENT
    return Quantity(", ".join([words, *(STATISTIC_WORDS.get(part, part) for part in parts)]), unit)


def value_text(value: Any) -> str:
    if value is None:
        return "default"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(value_text, value))}]"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def setting_text(key: str, value: Any) -> str:
    """`measurement.period_ms` at 40 is "period 40 ms". Every other section is named, so no two keys read alike."""
    if key == "signalling.reports":
        return f"{value} reports"
    words, unit = quantity_of(key.removeprefix("measurement.").removesuffix(".enabled"))
    if value is None or not unit:
        return f"{words} {value_text(value)}"
    return f"{words} {value_text(value)}{'' if unit == '°' else ' '}{unit}"


def settings_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(setting_text(key, value) for key, value in settings.items())


def settings_of(result: Summarised) -> dict[str, Any]:
    """Those that its comparison varied. Of the many that a benchmark tuned, the few that tell its results apart."""
    settings = result.summary.get("settings") or {}
    if "role" in result.summary:
        return {key: value for key, value in settings.items() if key in _NAMED_IN_A_BENCHMARK}
    return settings


def name_with(predictor: str, settings: Mapping[str, Any]) -> str:
    return f"{predictor}, {settings_text(settings)}" if settings else predictor


def name_of(result: Summarised) -> str:
    """Its label in words: "exhaustive, period 40 ms"."""
    return name_with(result.summary["predictor"], settings_of(result))


def tuned_settings(result: Summarised) -> str:
    """All those of a benchmark's result, as they are typed on the command line."""
    values = {
        key: each if isinstance(each, str) else json.dumps(each) for key, each in result.summary["settings"].items()
    }
    return " ".join(f"{key}={text.removesuffix('.0').replace(' ', '')}" for key, text in values.items())

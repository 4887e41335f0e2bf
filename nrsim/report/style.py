"""How results are told apart: colour and marker by predictor, and line style by settings.

The colours suit colour-blind readers, and markers, dashes and hatches keep a figure legible in grey. A name keeps its
look once it has been drawn: within `own_palette`, as for a report, or else for as long as Python runs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from nrsim.results.summarised import Summarised, label_of
from nrsim.results.words import name_with, settings_of, settings_text

# Okabe and Ito's colours without their yellow, and then two of Paul Tol's.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, "#332288", "#882255")
BLACK = "#000000"
GREY = "#666666"
BOUND = "genie"  # it is black, with stars
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.4)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 2.5)), (0, (5, 1.3, 1, 1.3, 1, 1.3)))
_WHITENESS = (0, 0.45, 0.22, 0.62, 0.34)  # for settings that outnumber the dashes
# Paul Tol's light colours, so that a kind of message is not taken for a predictor.
_KIND_COLOURS = ("#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00")
_HATCHES = ("", "///", "...", "\\\\\\", "xxx", "|||", "---")


class Look(NamedTuple):
    """How one result, or one line through several, is drawn.

    Attributes:
        name: in words, as in "exhaustive, period 40 ms".
        settings: the part of the name that follows the predictor.
        whiteness: how far `colour` is from the predictor's own towards white.
    """

    name: str
    predictor: str
    settings: str
    colour: str
    marker: str
    dashes: Any
    whiteness: float

    @property
    def line(self) -> dict[str, Any]:
        """The keywords for `Axes.plot`."""
        size = 7 if self.predictor == BOUND else 4.5
        return {"color": self.colour, "marker": self.marker, "markersize": size, "linestyle": self.dashes}


class _Places:
    """Gives each name a place in a cycle of styles, and keeps it."""

    def __init__(self, cycle: int) -> None:
        self._cycle = cycle
        self._places: dict[str, int] = {}

    def of(self, names: Iterable[str]) -> dict[str, int]:
        """Different places for these names. One moves only if the cycle was used up, and it now meets its double."""
        wanted = list(dict.fromkeys(names))
        holders: dict[int, str] = {}
        for name in wanted:
            if name in self._places:
                holders.setdefault(self._places[name], name)
        for name in [name for name in wanted if name not in holders.values()]:
            uses = Counter(self._places.values())
            free = (place for place in range(max(self._cycle, len(wanted))) if place not in holders)
            self._places[name] = min(free, key=uses.__getitem__)
            holders[self._places[name]] = name
        return {name: self._places[name] for name in wanted}


class _Palette:
    def __init__(self) -> None:
        self.predictors = _Places(len(COLOURS))
        self.kinds = _Places(len(_KIND_COLOURS))
        # Settings are counted apart for each set of keys, so that every study starts with a solid line.
        self.settings: dict[tuple[str, ...], _Places] = defaultdict(lambda: _Places(len(_DASHES)))
        self.by_label: dict[str, Look] = {}
        self._moved: dict[str, int] = {}

    def all_different(self, variants: dict[str, int]) -> dict[str, int]:
        """Where settings of different keys meet, one whose line style is taken moves to a free one, and keeps that."""
        wanted = {text: self._moved.get(text, place) for text, place in variants.items()}
        different: dict[str, int] = {}
        for text, place in wanted.items():
            if place in different.values():
                self._moved[text] = min(set(range(2 * len(wanted))) - {*wanted.values(), *different.values()})
            different[text] = self._moved.get(text, place)
        return different


_OF_THE_PROCESS = _Palette()
_palette = ContextVar("palette", default=_OF_THE_PROCESS)


@contextmanager
def own_palette(results: Sequence[Summarised]) -> Iterator[None]:
    """Within it, looks depend on these results alone, and not on what was drawn before."""
    token = _palette.set(_Palette())
    try:
        looks_of(results)
        yield
    finally:
        _palette.reset(token)


def looks_of(results: Sequence[Summarised]) -> list[Look]:
    """Of results that are drawn together."""
    looks = looks_for([(each.summary["predictor"], settings_of(each)) for each in results])
    _palette.get().by_label.update(zip((each.label for each in results), looks, strict=True))
    return looks


def looks_for(lines: Sequence[tuple[str, Mapping[str, Any]]]) -> list[Look]:
    """Of lines that are drawn together, each given by its predictor and its settings."""
    palette = _palette.get()
    places = palette.predictors.of(predictor for predictor, _ in lines if predictor != BOUND)
    variants: dict[str, int] = {}
    for keys in dict.fromkeys(tuple(settings) for _, settings in lines):
        variants |= palette.settings[keys].of(settings_text(each) for _, each in lines if tuple(each) == keys)
    variants = palette.all_different(variants)
    looks = []
    for predictor, settings in lines:
        colour, marker = BLACK, "*"
        if predictor != BOUND:
            colour, marker = cycled(COLOURS, places[predictor]), cycled(MARKERS, places[predictor])
        text = settings_text(settings)
        whiteness = cycled(_WHITENESS, variants[text] // len(_DASHES))
        dashes = cycled(_DASHES, variants[text])
        look = Look(
            name_with(predictor, settings), predictor, text, paler(colour, whiteness), marker, dashes, whiteness
        )
        palette.by_label[label_of(predictor, settings)] = look
        looks.append(look)
    return looks


def look_of(label: str) -> Look:
    """By an entry of a table's column `result`. Any other text is taken for the name of a predictor."""
    return _palette.get().by_label.get(label) or looks_for([(label, {})])[0]


def scheme_fills(schemes: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The keywords for an area of each scheme, in the colour that it has as a predictor."""
    names = list(schemes)
    places = _palette.get().predictors.of(name for name in names if name != BOUND)
    return {
        name: _fill(BLACK, 0) if name == BOUND else _fill(cycled(COLOURS, places[name]), places[name]) for name in names
    }


def kind_fills(kinds: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The keywords for an area of each kind of message."""
    return {kind: _fill(cycled(_KIND_COLOURS, place), place) for kind, place in _palette.get().kinds.of(kinds).items()}


def cycled[T](styles: Sequence[T], place: int) -> T:
    return styles[place % len(styles)]


def paler(colour: str, whiteness: float) -> str:
    return to_hex(tuple(np.array(to_rgb(colour)) * (1 - whiteness) + whiteness))


def _fill(colour: str, place: int) -> dict[str, Any]:
    return {"facecolor": colour, "hatch": cycled(_HATCHES, place), "hatchcolor": (0, 0, 0, 0.45), "linewidth": 0}

"""The bit layouts of beam reports (TS 38.212 6.3.1.1.2), and the L1-RSRP codes in them (TS 38.133 10.1.6).

A layout turns values into integer fields and back, for many reports at once. Its size is the sum of its fields' widths.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import ceil, isnan, nan

import numpy as np

NOT_REPORTED_DBM = -156.0
REPORTABLE_DBM = (-140, -44)  # TS 38.133 Table 10.1.6.1-1
_LOWEST_DBM = REPORTABLE_DBM[0]
_RANGE_DB = REPORTABLE_DBM[1] - _LOWEST_DBM
_DIFFERENTIAL_RANGE_DB = 32
_TIE_BREAK_DB = 2e-4


def index_bits(set_size: int) -> int:
    """Width of a CRI or SSBRI: ⌈log2(set size)⌉."""
    return (set_size - 1).bit_length()


@dataclass(frozen=True)
class Quantiser:
    """Steps of 1 and 2 dB give the standard's 7 and 4 bits. Other steps cover the same ranges. A code decodes to the
    middle of its step."""

    step_db: float = 1
    differential_step_db: float = 2

    @property
    def widths(self) -> tuple[int, int]:
        return index_bits(self._top + 1), index_bits(self._deepest + 1)

    def codes(self, strongest_dbm: np.ndarray, others_dbm: np.ndarray) -> np.ndarray:
        """[report, 1 + others], from [report, 1] and [report, others]."""
        first = np.clip(np.floor((strongest_dbm - _LOWEST_DBM) / self.step_db) + 1, 0, self._top) + self._offset
        below = np.clip(np.floor((strongest_dbm - others_dbm) / self.differential_step_db), 0, self._deepest)
        return np.hstack([first, below]).astype(int)

    def values_dbm(self, codes: np.ndarray) -> np.ndarray:
        """Equal codes decode a hair apart, in the order reported."""
        first = _LOWEST_DBM + (codes[:, :1] - self._offset - 0.5) * self.step_db
        others = first - (codes[:, 1:] + 0.5) * self.differential_step_db
        return np.hstack([first, others]) - _TIE_BREAK_DB * np.arange(codes.shape[1])

    @property
    def _top(self) -> int:
        return ceil(_RANGE_DB / self.step_db) + 1

    @property
    def _deepest(self) -> int:
        return ceil(_DIFFERENTIAL_RANGE_DB / self.differential_step_db) - 1

    @property
    def _offset(self) -> int:
        return 16 if self.step_db == 1 else 0  # the standard's codes run from 16 to 113


class Layout:
    @property
    def widths(self) -> list[int]:
        raise NotImplementedError

    @cached_property
    def bits(self) -> int:
        return sum(self.widths)

    def encode(self, fields: Sequence[int]) -> str:
        """One report's fields as a string of bits, each field's highest first."""
        return "".join(f"{field:0{width}b}" for field, width in zip(fields, self.widths, strict=True) if width)

    def decode(self, bits: str) -> list[int]:
        ends = accumulate(self.widths)
        return [int(bits[end - width : end] or "0", 2) for end, width in zip(ends, self.widths, strict=True)]


@dataclass(frozen=True)
class RsrpLayout(Layout):
    """The strongest `beams` of a resource set: their CRIs, the first's L1-RSRP, and the others' differences from it.

    A report of the whole set names just the strongest, and gives the others in the set's order (Table 6.3.1.1.2-8G).
    """

    set_size: int
    beams: int
    quantiser: Quantiser = Quantiser()

    @property
    def widths(self) -> list[int]:
        first, other = self.quantiser.widths
        return [index_bits(self.set_size)] * self._named + [first] + [other] * (self.beams - 1)

    def order(self, rsrp_dbm: np.ndarray) -> np.ndarray:
        """[report, beams]: which of `rsrp_dbm` [report, set] are reported, in the report's order."""
        if self.beams == self.set_size:
            return self._with_the_rest(rsrp_dbm.argmax(axis=1)[:, None])
        return np.argsort(-rsrp_dbm, axis=1, kind="stable")[:, : self.beams]

    def fields(self, rsrp_dbm: np.ndarray) -> np.ndarray:
        order = self.order(rsrp_dbm)
        values = np.take_along_axis(rsrp_dbm, order, axis=1).astype(float)
        return np.hstack([order[:, : self._named], self.quantiser.codes(values[:, :1], values[:, 1:])])

    def values_dbm(self, fields: np.ndarray) -> np.ndarray:
        """[report, set], NaN where not reported."""
        named = fields[:, : self._named]
        rsrp_dbm = np.full((len(fields), self.set_size), np.nan)
        order = self._with_the_rest(named) if self.beams == self.set_size else named
        np.put_along_axis(rsrp_dbm, order, self.quantiser.values_dbm(fields[:, self._named :]), axis=1)
        return rsrp_dbm

    @property
    def _named(self) -> int:
        return 1 if self.beams == self.set_size else self.beams

    def _with_the_rest(self, first: np.ndarray) -> np.ndarray:
        rest = np.arange(self.set_size - 1)
        return np.hstack([first, rest + (rest >= first)])


@dataclass(frozen=True)
class PredictionLayout(Layout):
    """The best `beams` of Set A at each of `instants`, with or without their predicted RSRP (Tables -8E and -8F).

    With RSRP, a first field names the instant that holds the highest. That instant comes first, its highest beam first.
    """

    set_a: int
    beams: int
    instants: int = 1
    quantiser: Quantiser | None = None

    @property
    def widths(self) -> list[int]:
        count = self.instants * self.beams
        indices = [index_bits(self.set_a)] * count
        if self.quantiser is None:
            return indices
        first, other = self.quantiser.widths
        return [index_bits(self.instants), *indices, first] + [other] * (count - 1)

    def fields(self, beams: np.ndarray, rsrp_dbm: np.ndarray | None = None) -> np.ndarray:
        """From arrays [report, instant, beam], best first. No RSRP can be reported above its instant's first."""
        if self.quantiser is None or rsrp_dbm is None:
            return beams.reshape(len(beams), -1)
        peak = rsrp_dbm[..., 0].argmax(axis=1)[:, None]
        order = self._peak_first(peak)[..., None]
        beams, rsrp_dbm = (np.take_along_axis(a, order, axis=1).reshape(len(a), -1) for a in (beams, rsrp_dbm))
        return np.hstack([peak, beams, self.quantiser.codes(rsrp_dbm[:, :1], rsrp_dbm[:, 1:])])

    def values(self, fields: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        shape = (len(fields), self.instants, self.beams)
        count = self.instants * self.beams
        if self.quantiser is None:
            return fields.reshape(shape), None
        back = np.argsort(self._peak_first(fields[:, :1]), axis=1)[..., None]
        beams = fields[:, 1 : 1 + count]
        rsrp_dbm = self.quantiser.values_dbm(fields[:, 1 + count :])
        return np.take_along_axis(beams.reshape(shape), back, 1), np.take_along_axis(rsrp_dbm.reshape(shape), back, 1)

    def _peak_first(self, peak: np.ndarray) -> np.ndarray:
        return np.argsort(np.arange(self.instants) != peak, axis=1, kind="stable")


@dataclass(frozen=True)
class KpiLayout(Layout):
    """A KPI from 0 to `span`, in `steps`. For RS-PAI that is a count of hits (TS 38.214 5.2.1.4.3b).

    A report on an event has one more code, for a window that is not full yet.
    """

    steps: int
    span: float = 1
    may_be_unknown: bool = False

    @property
    def widths(self) -> list[int]:
        return [index_bits(self.steps + 1 + self.may_be_unknown)]

    def field(self, value: float) -> int:
        return self.steps + 1 if isnan(value) else round(value / self.span * self.steps)

    def value(self, field: int) -> float:
        return nan if field > self.steps else field * self.span / self.steps

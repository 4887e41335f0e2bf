"""Codebooks, as angles or weights, and element patterns."""

import re
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nrsim.errors import NrsimError
from nrsim.files.table import DECIBELS, DEGREES, Table, key, read_table, reading
from nrsim.limits import MAX_BEAMS

MAX_FILE_BYTES = 500_000_000
# What a pattern's zero gain, -inf dBi, becomes.
NULL_DBI = -200.0
_AZIMUTH = ("azimuth", "az", "phi", "φ")
_ZENITH = ("zenith", "theta", "θ")
_ELEVATION = ("elevation", "el")
_BEAM = ("beam", "beam_index", "beam_id")
_ELEMENT = ("element", "element_index", "element_id", "antenna")
_REAL = ("re", "real")
_IMAGINARY = ("im", "imag", "imaginary")
_AMPLITUDE = ("amplitude", "amp", "magnitude", "mag")
_LIKE_AMPLITUDE = "a$|abs|amp|att|gain|mag|power|taper"
# The first that a file has is used: nrsim's own, then HFSS's and CST's, with the most losses counted first.
_GAINS = (
    "gain_dbi",
    "dB(RealizedGainTotal)",
    "dB(GainTotal)",
    "dB(DirTotal)",
    "Abs(Grlz)[dBi]",
    "Abs(Gain)[dBi]",
    "Abs(Dir.)[dBi]",
)


class BeamFile(NamedTuple):
    """Either angles, [beam], or complex weights, [beam, element], as the file gives them."""

    azimuth_deg: np.ndarray | None
    zenith_deg: np.ndarray | None
    weights: np.ndarray | None


class PatternFile(NamedTuple):
    """`gain_dbi` is [zenith, azimuth], on rising angles from 0 to 180 and from -180 to 180, with both ends."""

    zenith_deg: np.ndarray
    azimuth_deg: np.ndarray
    gain_dbi: np.ndarray


def read_codebook(path: Path) -> BeamFile:
    with reading(path, MAX_FILE_BYTES):
        table = read_table(path)
        weights = _weights(table)
        beams = len(table if weights is None else weights)
        if beams > MAX_BEAMS:
            raise NrsimError(f"a codebook may have at most {MAX_BEAMS} beams, and this one has {beams:,}.")
        if weights is not None:
            for beam in np.flatnonzero(~weights.any(axis=1)):
                raise NrsimError(f"every weight of beam {beam} (from 0) is zero. Remove the beam.")
            return BeamFile(None, None, weights)
        azimuth = table.quantity(_AZIMUTH, DEGREES)
        zenith = _zenith(table)
        if azimuth is None:
            raise table.lacks("a column named azimuth_deg, or weights in columns re_0, im_0, re_1, im_1, ...")
        for column, name in enumerate(table.keys):
            if zenith is None and re.fullmatch(f"(zen|zod|zoa|el|eod|vert|pitch|.*tilt).*({'|'.join(DEGREES)})", name):
                raise NrsimError(
                    f"{table.name(column)} may be the beams' vertical angle. Give it as zenith_deg (90 is the horizon) "
                    "or elevation_deg (up from it), or remove it."
                )
        order = _beam_order(table)
        return BeamFile(azimuth[order], np.full(beams, 90.0) if zenith is None else zenith[order], None)


def _zenith(table: Table, limit_deg: float = 0) -> np.ndarray | None:
    """[row], from a zenith or an elevation column, refused below `limit_deg` and above 180."""
    if (found := table.find_unit(_ZENITH, DEGREES)) is not None:
        zenith = table.numbers(found[0]) * found[1]
        problem = "is not a zenith angle, from 0 (up) to 180 degrees"
        elevation = table.quantity(_ELEVATION, DEGREES)
        if elevation is not None:
            table.refuse(np.abs(zenith + elevation - 90) > 0.01, found[0], "disagrees with the elevation. Keep one")
    elif (found := table.find_unit(_ELEVATION, DEGREES)) is not None:
        zenith = 90 - table.numbers(found[0]) * found[1]
        problem = "is not an elevation, from -90 to 90 degrees (up)"
    else:
        return None
    table.refuse((zenith < limit_deg - 0.01) | (zenith > 180.01), found[0], problem)
    return zenith.clip(limit_deg, 180)


def _from_zero(table: Table, column: int) -> np.ndarray:
    numbers = table.whole_numbers(column)
    distinct = np.unique(numbers)
    due = np.arange(len(distinct)) + (distinct[0] == 1)
    table.refuse(np.isin(numbers, distinct[distinct != due][:1]), column, "breaks the numbering from 0 or 1")
    return numbers - distinct[0]


def _repeats(cells: np.ndarray) -> np.ndarray:
    """[row]: whether an earlier row has the same value."""
    repeated = np.ones(len(cells), bool)
    repeated[np.unique(cells, return_index=True)[1]] = False
    return repeated


def _beam_order(table: Table) -> np.ndarray:
    """The rows in the order of a column of beam numbers, if there is one."""
    if (column := table.find(*_BEAM)) is None:
        return np.arange(len(table))
    beams = _from_zero(table, column)
    table.refuse(_repeats(beams), column, "is there twice. Give a row per beam, or add a column named element")
    return np.argsort(beams)


def _weights(table: Table) -> np.ndarray | None:
    """[beam, element], or None if the table holds no weights."""
    if table.headings and [name for name in table.keys if name] == [str(n) for n in range(sum(map(bool, table.keys)))]:
        # pandas numbers the columns of an array, which says no more than having no header.
        table = replace(table, headings=None, columns=list(compress(table.columns, table.keys)))
    if not table.headings:
        weights = np.stack([table.complex_numbers(column) for column in range(len(table.columns))], axis=1)
        first = table.columns[-1]
        literal = first.dtype.kind == "c" if isinstance(first, np.ndarray) else str(first[0])[-1] in "ij)"
        if not (literal or weights.imag.any()):
            raise NrsimError(
                "real numbers without a header may be angles, phases or weights. "
                "Name the columns (azimuth_deg, zenith_deg), or save the weights as complex numbers."
            )
        return weights
    if (element := table.find(*_ELEMENT)) is not None:
        return _long_weights(table, element)
    by_element: dict[int, Table] = {}
    for heading, values in zip(table.headings, table.columns, strict=True):
        if (match := re.fullmatch(r"(\D*)(\d{1,9})(\D*)", heading)) and key(match[1]) != "unnamed":
            # "w3_re" and "re_3" are both the real part of element 3.
            part = re.sub("^(weights?|w|element)", "", key(match[1] + match[3])) or "weight"
            one = by_element.setdefault(int(match[2]), Table([], [], table.lines, decimal_mark=table.decimal_mark))
            one.headings = [*(one.headings or ()), part]
            one.columns = [*one.columns, values]
    found = {number: values for number, one in sorted(by_element.items()) if (values := _weight(one)) is not None}
    if not found:
        return None
    for due, number in enumerate(found, min(*found, 1)):
        if number != due:
            raise NrsimError(f"no column gives element {due}. Number the elements from 0 or 1, without gaps.")
    return np.stack(list(found.values()), axis=1)[_beam_order(table)]


def _long_weights(table: Table, element_column: int) -> np.ndarray:
    beam_column = table.find(*_BEAM)
    values = _weight(table)
    if beam_column is None or values is None:
        raise table.lacks("the columns beam, element, and either re and im or amplitude and phase_deg")
    beam = _from_zero(table, beam_column)
    element = _from_zero(table, element_column)
    elements = element.max() + 1
    table.refuse(_repeats(beam * elements + element), element_column, "is there twice for its beam")
    table.refuse(np.bincount(beam)[beam] < elements, beam_column, f"lacks some of the {elements} elements")
    return values[np.lexsort((element, beam))].reshape(-1, elements)


def _weight(table: Table) -> np.ndarray | None:
    """[row], from a complex column, from real and imaginary parts, or from a phase and any amplitude."""
    real = table.find(*_REAL)
    imaginary = table.find(*_IMAGINARY)
    if real is not None and imaginary is not None:
        return table.numbers(real) + 1j * table.numbers(imaginary)
    if real is not None or imaginary is not None:
        raise NrsimError("each weight needs both a real and an imaginary part, such as re_0 and im_0.")
    if (column := table.find("weight", "w")) is not None:
        return table.complex_numbers(column)
    phase_deg = table.quantity(["phase"], DEGREES)
    if (column := table.find(*_AMPLITUDE, *(f"{name}_linear" for name in _AMPLITUDE))) is not None:
        amplitude = table.numbers(column)
        table.refuse(amplitude < 0, column, "is negative. If it is in dB, name it amplitude_db")
    elif (amplitude_db := table.quantity(_AMPLITUDE, DECIBELS)) is not None:
        amplitude = 10 ** (amplitude_db.clip(max=1000) / 20)
    elif phase_deg is None:
        return None
    else:
        for column in (column for column, name in enumerate(table.keys) if re.match(_LIKE_AMPLITUDE, name)):
            raise NrsimError(
                f"{table.name(column)} may be the weights' amplitude. Name it amplitude or amplitude_db, or remove it."
            )
        amplitude = np.ones(len(table))
    if phase_deg is None:
        raise NrsimError("each amplitude needs a phase, in a column such as phase_deg or phase_0_deg.")
    return amplitude * np.exp(1j * np.radians(phase_deg))


def read_pattern(path: Path) -> PatternFile:
    """From a row per direction. The element faces azimuth 0, zenith 90."""
    with reading(path, MAX_FILE_BYTES):
        table = read_table(path)
        zenith = _zenith(table, limit_deg=-180)
        azimuth = table.required(_AZIMUTH, DEGREES)
        if zenith is None:
            raise table.lacks("a column named zenith_deg or elevation_deg")
        column = _gain_column(table)
        gain = table.numbers(column, missing=True)
        table.refuse(np.isnan(gain), column, "is not a number")
        # A cut through the pole goes on to negative zenith angles, which lie at the opposite azimuth.
        azimuth = ((azimuth + 180 * (zenith < 0) + 180).round(4) % 360 - 180).round(4)
        zeniths, row = np.unique(np.abs(zenith).round(4), return_inverse=True)
        azimuths, place = np.unique(azimuth, return_inverse=True)
        _check_cover(zeniths, azimuths)
        if len(zeniths) * len(azimuths) > 4 * len(table):
            raise NrsimError("the directions do not form a grid. Give every azimuth at every zenith angle.")
        grid = np.full((len(zeniths), len(azimuths)), np.nan)
        gain = np.maximum(gain, NULL_DBI)
        first = ~_repeats(row * len(azimuths) + place)
        grid[row[first], place[first]] = gain[first]
        # Two numerical solutions of one direction, such as azimuths 0 and 360, may differ in a deep null.
        differs = np.abs(10 ** ((grid[row, place] - gain.max()) / 10) - 10 ** ((gain - gain.max()) / 10)) > 0.01
        table.refuse(differs, column, "is a second gain for its direction. Export one frequency and one port")
        for pole in (0, -1):
            grid[pole, np.isnan(grid[pole])] = np.nanmax(grid[pole])
        for z, a in np.argwhere(np.isnan(grid)):
            raise NrsimError(f"no row gives zenith {zeniths[z]:g}, azimuth {azimuths[a]:g}. Give a full grid.")
        ends = np.union1d(azimuths, [-180, 180])
        grid = np.array([np.interp(ends, azimuths, cut, period=360) for cut in grid])
        ahead_dbi = grid[np.abs(zeniths - 90).argmin(), np.abs(ends).argmin()]
        if grid[0].max() > max(grid.max() - 1, ahead_dbi + 6):
            raise NrsimError("the element faces zenith 0 (+z). Turn it to face azimuth 0, zenith 90 (+x), with +z up.")
        zeniths[[0, -1]] = 0, 180
        return PatternFile(zeniths, ends, grid)


def _gain_column(table: Table) -> int:
    # HFSS adds the solution's settings to a heading, after " - ".
    plain = Table([heading.split(" - ")[0] for heading in table.headings or ()], table.columns)
    for name in _GAINS:
        if (column := plain.find(name)) is not None:
            return column
    raise table.lacks("the total gain in dBi, in a column named gain_dbi")


def _check_cover(zeniths: np.ndarray, azimuths: np.ndarray) -> None:
    remedy = "Export the whole sphere, or add rows with a low gain for the directions that were not measured."
    if zeniths[0] > 0.01 or zeniths[-1] < 179.99:
        raise NrsimError(f"the zenith angles span {zeniths[0]:g} to {zeniths[-1]:g}, and not 0 to 180. {remedy}")
    gaps = np.diff(azimuths, append=azimuths[0] + 360)
    if gaps.max() > 90:
        start = azimuths[gaps.argmax()]
        raise NrsimError(f"no azimuth lies between {start:g} and {start + gaps.max():g} degrees. {remedy}")

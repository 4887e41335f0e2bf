"""What a UE is configured to measure and report.

Reference signals are numbered as resources: Set A's CSI-RS first, then the SSB beams.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal
from zlib import crc32

import numpy as np

from nrsim.errors import NrsimError
from nrsim.nr.bits import ASSOCIATED_ID_BITS, CONFIG_BITS_PER_BEAM, CONFIG_BITS_PER_REPORT

MAX_HISTORY = 256


@dataclass(frozen=True)
class Sweep:
    """Beams that a UE measures at an occasion.

    Attributes:
        beams: indices into Set A, or into the SSB beams. Observations keep this order.
        rs: the kind of reference signal.
        side: where the scheme's `choose` runs. At the network the UE reports RSRP; at the UE, its best beams.
        history: how many occasions of this sweep `choose` is shown.
        skips: whether the sweep rests at the scenario's skipped occasions.
        strongest: at the network, report only so many of the strongest beams, and no more than fit one report.
        latency_slots: how long `choose` takes.
    """

    beams: Sequence[int]
    rs: Literal["csi-rs", "ssb"] = "csi-rs"
    side: Literal["network", "ue"] = "network"
    history: int = 1
    skips: bool = False
    strongest: int | None = None
    latency_slots: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "beams", beam_indices(self.beams, "A sweep's beams"))
        if self.rs not in ("csi-rs", "ssb") or self.side not in ("network", "ue"):
            raise NrsimError("A sweep's rs is 'csi-rs' or 'ssb', and its side is 'network' or 'ue'.")
        if not isinstance(self.history, Integral) or not 1 <= self.history <= MAX_HISTORY:
            raise NrsimError(f"A sweep's history is a whole number from 1 to {MAX_HISTORY}, not {self.history!r}.")
        counts = (1 if self.strongest is None else self.strongest, self.latency_slots + 1)
        if not all(isinstance(count, Integral) and count >= 1 for count in counts):
            raise NrsimError("A sweep's strongest is None or a whole number from 1, and its latency_slots one from 0.")

    def covers(self, other: "Sweep", most: int) -> bool:
        """Whether its reports hold all that the other's would."""
        whole = self.strongest is None or min(self.strongest, most) >= len(self.beams)
        return whole and self.rs == other.rs and set(other.beams) <= set(self.beams)

    def resources(self, set_a: int) -> np.ndarray:
        return np.array(self.beams) + (set_a if self.rs == "ssb" else 0)


def beam_indices(beams: Iterable[int], what: str) -> tuple[int, ...]:
    """Distinct indices from 0, as plain integers in the order given."""
    given = list(beams) if isinstance(beams, Iterable) else []
    if not given or not all(isinstance(b, Integral) and not isinstance(b, bool) and b >= 0 for b in given):
        raise NrsimError(f"{what} must be one or more whole numbers from 0, not {beams!r:.80}.")
    if len(set(given)) < len(given):
        raise NrsimError(f"{what} must not name a beam twice: {beams!r:.80}.")
    return tuple(map(int, given))


def associated_id(codebook_id: str) -> int:
    """What a UE is told of a cell's beams: equal IDs mean beams alike."""
    return crc32(codebook_id.encode()) % 2**ASSOCIATED_ID_BITS


class Configuration:
    """What a UE measures at every occasion: a sweep for each scheme that runs. Only `active` picks the beam in use.

    `reports` lists the sweeps that are reported, in reports of `most` beams, each with the schemes that read it.
    """

    def __init__(
        self, active: str, sweeps: Mapping[str, Sweep], identity: int | None, set_a: int, resources: int, most: int
    ) -> None:
        self.active, self.sweeps = active, sweeps
        steady = {name: sweep for name, sweep in sweeps.items() if not sweep.skips}
        self.when_skipped: Configuration = (
            Configuration(active, steady, identity, set_a, resources, most) if steady != sweeps else self
        )
        self.at_ue = [name for name, sweep in sweeps.items() if sweep.side == "ue"]
        self.associated_id = identity if self.at_ue else None
        self.measured = np.zeros(resources, bool)
        self.reports: list[tuple[Sweep, list[str]]] = []
        for name, sweep in sorted(sweeps.items(), key=lambda item: -len(item[1].beams)):
            self.measured[sweep.resources(set_a)] = True
            if sweep.side == "network":
                readers = next((names for wider, names in self.reports if wider.covers(sweep, most)), None)
                if readers is None:
                    self.reports.append((sweep, readers := []))
                readers.append(name)
        self.bits = CONFIG_BITS_PER_REPORT * max(1, len(sweeps))
        self.bits += 2 * ASSOCIATED_ID_BITS * (self.associated_id is not None)
        self.bits += CONFIG_BITS_PER_BEAM * sum(len(sweep.beams) for sweep in sweeps.values())

    def __eq__(self, other: object) -> bool:
        names = ("active", "sweeps", "associated_id")
        return isinstance(other, Configuration) and all(getattr(self, name) == getattr(other, name) for name in names)

    def __repr__(self) -> str:
        return f"Configuration(active={self.active!r}, sweeps={self.sweeps})"

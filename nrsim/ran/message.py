"""What every message between a gNB and a UE has. Each procedure declares its own."""

import re
from annotationlib import Format, get_annotations
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from nrsim.errors import NrsimError
from nrsim.ran.reporting import Readings

Carrier = Literal["dci", "tci", "rrc"]
_BUILT_IN_KINDS = {"csi_rs", "ssb"}  # with those of the messages, as they are declared


class Message:
    """Subclass it as a dataclass, with your own fields and a size in `bits`.

    Attributes:
        bits: its size on the air, for the class or for each message.
        kind: its name in the `messages` table. By default it is the name of the class, in lower case with underscores.
        carried_by: which delay it takes from a gNB: that of a DCI, of a TCI indication or of RRC. From a UE, it takes
            that of a report.
        ue, cell: its two ends. Sending fills them in.
        occasion: the measurement occasion that it belongs to, or else the latest when it was sent.
    """

    kind: ClassVar[str]
    carried_by: ClassVar[Carrier] = "dci"
    opens_connection: ClassVar[bool] = False  # whether a gNB takes it from a UE that it does not know
    is_built_in: ClassVar[bool]
    bits: int
    ue: int
    cell: int
    occasion: int

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        if "kind" not in vars(cls):
            cls.kind = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        cls.is_built_in = cls.__module__.startswith("nrsim.ran.")
        if cls.is_built_in:
            _BUILT_IN_KINDS.add(cls.kind)
        declared = get_annotations(cls, format=Format.STRING)  # as text, since they may name what is not defined yet
        for name in {"ue", "cell", "occasion"}.intersection(declared):
            raise NrsimError(f"{cls.__name__}.{name} is filled in by sending. Name the field otherwise: target_{name}.")

    @property
    def takes_a_built_in_kind(self) -> bool:
        """Whether a user's message would be counted among nrsim's own."""
        return not self.is_built_in and self.kind in _BUILT_IN_KINDS

    def address(self, ue: int, cell: int, occasion: int) -> None:
        # Not by assignment, since a user's message may be a frozen dataclass.
        fields = self.__dict__
        fields["ue"] = ue
        fields["cell"] = cell
        fields["occasion"] = occasion

    @property
    def sizes(self) -> tuple[int, ...]:
        """The bits of each report in it. Several can share one transmission, and are then lost together."""
        return (self.bits,)

    @property
    def travels_on(self) -> int | None:
        """The Tx beam that it is sent or received on, if that is not the one in use."""
        return None


@dataclass(eq=False)
class RsrpReport(Message):
    """Any report of measured L1-RSRP."""

    readings: Readings = field(repr=False)

    def __post_init__(self) -> None:
        self.bits = sum(self.readings.sizes)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.readings.sizes

    @property
    def rsrp_dbm(self) -> np.ndarray:
        """[Set A and then the SSB beams], as the gNB decodes it. It is NaN for a beam that was not reported."""
        return self.readings.rsrp_dbm

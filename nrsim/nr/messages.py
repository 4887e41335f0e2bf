"""What gNB and UE tell each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from nrsim.nr.configuration import Configuration


class Answer(NamedTuple):
    """What a scheme wants for one UE."""

    beams: list[int]  # the best, in order; none if it leaves all to a second round
    second_round: np.ndarray | None  # a mask over Set A
    ahead: list[list[int]]  # the best for each of the next occasions
    rsrp_dbm: np.ndarray | None = None  # [instant, beam], as a prediction report gives it
    bits: int = 0  # of that report
    rx_beam: np.ndarray | None = None  # [instant, Set A], -1 for the UE's own choice; in no report
    gaps_db: Sequence[dict[int, float]] = ()  # for each instant, the best beams and how far each is below the first
    working: Any = None  # the scheme's whole input and output, which stay where it ran

    @property
    def from_ue(self) -> bool:
        return self.bits > 0


class Extended(NamedTuple):
    """What an extended sweep gave one UE. Assistance that it did not ask for is None."""

    rsrp_dbm: np.ndarray  # in the sweep's order; with per_rx_beam, all the Rx beams of one beam and then of the next
    position_m: np.ndarray | None = None
    speed_mps: float | None = None
    rx_beam: int | None = None


class Readings(NamedTuple):
    """L1-RSRP [resource] as the gNB decodes it, and the size of each report that carries it.

    It is NaN where not reported, and -inf for a beam that the UE did not detect.
    """

    rsrp_dbm: np.ndarray
    sizes: tuple[int, ...]
    extended: Extended | None = None
    clipped: bool = False  # whether the strongest value lay outside the range of the codes


@dataclass(slots=True, eq=False)
class Message:
    """A message between one UE and a cell. `carried_by` says which delay it takes."""

    kind: ClassVar[str]
    carried_by: ClassVar[Literal["uplink", "dci", "tci", "rrc"]]

    ue: int
    cell: int
    occasion: int
    bits: int

    @property
    def sizes(self) -> tuple[int, ...]:
        """Several reports can share one transmission, and are then lost together."""
        return (self.bits,)


@dataclass(slots=True, eq=False)
class Reconfiguration(Message):
    kind = "configuration"
    carried_by = "rrc"
    configuration: Configuration


@dataclass(slots=True, eq=False)
class TciActivation(Message):
    kind = "tci_activation"
    carried_by = "tci"
    beams: list[int]  # the whole new list of active states, the new one last


@dataclass(slots=True, eq=False)
class TciIndication(Message):
    kind = "tci_indication"
    carried_by = "tci"
    beam: int


@dataclass(slots=True, eq=False)
class RxBeamIndication(Message):
    """Receive this beam on that Rx beam, as a scheme at the network predicts; or with -1, as you see fit."""

    kind = "rx_beam_indication"
    carried_by = "tci"
    scheme: str
    beam: int
    rx_beam: int


@dataclass(slots=True, eq=False)
class Acknowledgement(Message):
    kind = "acknowledgement"
    carried_by = "uplink"
    of: Message = field(repr=False)


@dataclass(slots=True, eq=False)
class MonitoringRequest(Message):
    """Measure these beams once, at the coming occasion."""

    kind = "monitoring_request"
    carried_by = "dci"
    beams: np.ndarray = field(repr=False)  # a mask
    stand_ins: dict[str, int]  # by model, where the sweep is a part of Set A
    reported: bool  # whether the gNB wants their RSRP


@dataclass(slots=True, eq=False)
class SecondRoundRequest(Message):
    """Measure these resources once, now."""

    kind = "second_round_request"
    carried_by = "dci"
    resources: np.ndarray = field(repr=False)  # a mask


@dataclass(slots=True, eq=False)
class RxSweepRequest(Message):
    """P3: this beam is about to be repeated, once for each Rx beam."""

    kind = "rx_sweep_request"
    carried_by = "dci"
    beam: int


@dataclass(slots=True, eq=False)
class RsrpReport(Message):
    carried_by = "uplink"
    readings: Readings = field(repr=False)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.readings.sizes


@dataclass(slots=True, eq=False)
class MeasurementReport(RsrpReport):
    """A periodic sweep, for the schemes named."""

    kind = "measurement_report"
    configuration: Configuration = field(repr=False)
    schemes: list[str]


@dataclass(slots=True, eq=False)
class SsbReport(RsrpReport):
    kind = "ssb_report"


@dataclass(slots=True, eq=False)
class MonitoringReport(RsrpReport):
    kind = "monitoring_report"
    request: MonitoringRequest = field(repr=False)


@dataclass(slots=True, eq=False)
class KpiReport(Message):
    """How a UE's own model did over the window: RS-PAI, or an event."""

    kind = "kpi_report"
    carried_by = "uplink"
    model: str
    value: float


@dataclass(slots=True, eq=False)
class ApplicabilityReport(Message):
    kind = "applicability_report"
    carried_by = "uplink"
    associated_id: int | None
    refused: list[str]


@dataclass(slots=True, eq=False)
class CollectionReport(RsrpReport):
    kind = "collection_report"


@dataclass(slots=True, eq=False)
class SecondRoundReport(RsrpReport):
    kind = "second_round_report"
    request: SecondRoundRequest = field(repr=False)


@dataclass(slots=True, eq=False)
class PredictionReport(Message):
    """The answer of a scheme that runs at the UE."""

    kind = "prediction_report"
    carried_by = "uplink"
    configuration: Configuration = field(repr=False)
    scheme: str
    answer: Answer


@dataclass(slots=True, eq=False)
class Access(Message):
    """Random access travels on the beam that it asks for, not on the one in use."""

    beam: int


@dataclass(slots=True, eq=False)
class AccessRequest(Access):
    kind = "access_request"
    carried_by = "uplink"


@dataclass(slots=True, eq=False)
class AccessResponse(Access):
    kind = "access_response"
    carried_by = "dci"


@dataclass(slots=True, eq=False)
class HandoverReport(Message):
    kind = "handover_report"
    carried_by = "uplink"
    target: int


@dataclass(slots=True, eq=False)
class HandoverCommand(Message):
    kind = "handover_command"
    carried_by = "rrc"
    target: int

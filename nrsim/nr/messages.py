"""What gNB and UE tell each other."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from nrsim.nr.configuration import Configuration


class Answer(NamedTuple):
    """What a scheme wants for one UE."""

    beams: list[int]  # the best, in order; none if it leaves all to a second round
    second_round: np.ndarray | None  # a mask over Set A
    ahead: list[list[int]]  # the best for each of the next occasions

    @property
    def beams_named(self) -> int:
        again = 0 if self.second_round is None else int(self.second_round.sum())
        return len(self.beams) + again + sum(map(len, self.ahead))


@dataclass(slots=True, eq=False)
class Message:
    """A message between one UE and its cell."""

    kind: ClassVar[str]
    uplink: ClassVar[bool] = False

    ue: int
    cell: int
    occasion: int
    bits: int


@dataclass(slots=True, eq=False)
class Reconfiguration(Message):
    kind = "configuration"
    configuration: Configuration


@dataclass(slots=True, eq=False)
class TciIndication(Message):
    kind = "tci_indication"
    beam: int


@dataclass(slots=True, eq=False)
class MonitoringRequest(Message):
    """Measure all of Set A once, at the coming occasion."""

    kind = "monitoring_request"


@dataclass(slots=True, eq=False)
class SecondRoundRequest(Message):
    """Measure these resources once, now."""

    kind = "second_round_request"
    resources: np.ndarray = field(repr=False)  # a mask


@dataclass(slots=True, eq=False)
class RsrpReport(Message):
    """L1-RSRP by resource, NaN where not reported."""

    uplink = True
    rsrp_dbm: np.ndarray = field(repr=False)


@dataclass(slots=True, eq=False)
class MeasurementReport(RsrpReport):
    kind = "measurement_report"
    configuration: Configuration


@dataclass(slots=True, eq=False)
class MonitoringReport(RsrpReport):
    kind = "monitoring_report"


@dataclass(slots=True, eq=False)
class SecondRoundReport(RsrpReport):
    kind = "second_round_report"
    request: SecondRoundRequest = field(repr=False)


@dataclass(slots=True, eq=False)
class PredictionReport(Message):
    """The answer of a scheme that runs at the UE."""

    kind = "prediction_report"
    uplink = True
    configuration: Configuration
    scheme: str
    answer: Answer

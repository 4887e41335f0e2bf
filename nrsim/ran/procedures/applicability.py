"""Whether a UE's own models apply to its cell's beams (TR 38.843 7.1.3; the associated ID of TS 38.331).

    gNB                                   UE
     | ------- Reconfiguration --------->  |   of `rrc_configuration`, with the ID of the cell's codebook
     | <---- ApplicabilityReport --------  |   a refusal is repeated at each occasion, until the gNB acts on it

`monitoring` then moves the UE past the models that it has refused.
"""

from dataclasses import dataclass, field
from functools import partial

from nrsim.nr import bits
from nrsim.nr.configuration import Configuration, associated_id
from nrsim.ran.clock import Clock, Signal
from nrsim.ran.gnb import Gnb
from nrsim.ran.host import Attachment
from nrsim.ran.inference import Inference
from nrsim.ran.message import Message
from nrsim.ran.probe import Probe
from nrsim.ran.ue import Ue
from nrsim.scenario.scenario import Scenario


@dataclass(eq=False)
class ApplicabilityReport(Message):
    bits: int
    associated_id: int | None
    refused: list[str]


@dataclass
class _AtGnb:
    refused: frozenset[str] = frozenset()


@dataclass
class _AtUe:
    refused: list[str] = field(default_factory=list)
    # The models whose applicability it has reported, and the associated ID that this was for.
    stated: set[str] = field(default_factory=set)
    stated_for: int | None = None


def refused_at_gnb(attachment: Attachment) -> frozenset[str]:
    """The models that a UE has told its gNB it cannot run."""
    return attachment.state(_AtGnb).refused


def refused_at_ue(ue: Ue) -> list[str]:
    return ue.attachment.state(_AtUe).refused


def repeat_refusal(ue: Ue, configuration: Configuration) -> None:
    if refused_at_ue(ue):
        _report(ue, configuration)


class Applicability:
    """`reported` signals each report that a gNB takes, with the UE's attachment."""

    def __init__(self, scenario: Scenario, clock: Clock, probe: Probe, inference: Inference) -> None:
        self._probe = probe
        self._inference = inference
        self._is_told = inference.monitored and scenario.monitoring.applicability
        self.reported = Signal[tuple[Attachment, ApplicabilityReport]](clock.env)

    def at_gnb(self, gnb: Gnb) -> None:
        gnb.codebook_changed.listen(lambda _: _forget_refusals(gnb))
        gnb.on(ApplicabilityReport, partial(self._take_report, gnb))

    def at_ue(self, ue: Ue) -> None:
        ue.configuring.listen(partial(self._check, ue))

    def associated_id(self, gnb: Gnb) -> int | None:
        """What the cell's UEs are told of its codebook."""
        return associated_id(gnb.settings.codebook_id) if self._is_told else None

    def _check(self, ue: Ue, configuration: Configuration) -> None:
        """Tell the gNB whether the UE's models apply, unless it has heard so before."""
        state = ue.attachment.state(_AtUe)
        identity = configuration.associated_id
        models = configuration.at_ue
        state.refused = [name for name in models if not self._inference.applies(name, identity)]
        known = state.stated if state.stated_for == identity else set()
        state.stated = known | set(models)
        state.stated_for = identity
        if identity is not None and (state.refused or not known.issuperset(models)):
            _report(ue, configuration)
        is_refused = configuration.active in state.refused
        self._probe.scheme_applied(ue.index, self._inference.ladder[-1] if is_refused else configuration.active)

    def _take_report(self, gnb: Gnb, report: ApplicabilityReport) -> None:
        if report.associated_id == self.associated_id(gnb):
            attachment = gnb.attachments[report.ue]
            attachment.state(_AtGnb).refused |= set(report.refused)
            self.reported.emit((attachment, report))


def _report(ue: Ue, configuration: Configuration) -> None:
    size = bits.applicability_bits(len(configuration.at_ue))
    ue.send(ApplicabilityReport(size, configuration.associated_id, refused_at_ue(ue)))


def _forget_refusals(gnb: Gnb) -> None:
    for attachment in gnb.attachments.values():
        attachment.state(_AtGnb).refused = frozenset()

"""The settings of what runs on the network: measurement, signalling, monitoring and the data plane."""

from math import ceil
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nrsim.limits import MAX_BEAMS
from nrsim.scenario.settings import Section, following, setting

# What `signalling.profile` brings with it. The defaults below are those of `rel19`.
PROFILES = following(
    ("ideal", "rel19"),
    {
        "measurement.rx_beam": ("best", "learnt"),
        "measurement.error_db": (0, 2),
        "measurement.thermal_noise": (False, True),
        "measurement.position_error_m": (0, 1),
        "measurement.interference": (False, True),
        "inference.least_at_ue_ms": (0, 0.5),
        "signalling.quantised": (False, True),
        "signalling.max_report_beams": (MAX_BEAMS, 8),
        "signalling.legacy_report_beams": (MAX_BEAMS, 4),
        "signalling.report_delay_slots": (1, 4),
        "signalling.request_delay_slots": (1, 4),
        "signalling.config_delay_slots": (1, 80),
        "signalling.sweeps_take_time": (False, True),
        "signalling.tci": ("ideal", "standard"),
        "signalling.loss_by_snr": (False, True),
        "switching.memory_ms": (0, None),
        "switching.margin_db": (0, 1),
        "recovery.enabled": (False, True),
        "handover.enabled": (False, True),
        "handover.ideal": (True, False),
        "monitoring.margin_db": (1, 3),
        "link.tdd_pattern": ("D", "DDDSU"),
        "link.overhead": (0.3, 0.16),
        "link.count_rs": (False, True),
    },
)


class MeasurementSettings(Section):
    period_ms: float = setting(20.0, "Time between occasions; a whole number of slots.", gt=0, le=10_000)
    filter_samples: int = setting(3, "Occasions that the L1 filter averages, in linear power.", ge=1, le=32)
    skipped_occasions: int = setting(
        0, "Occasions of each cycle at which a predictor measures nothing, and its prediction is served.", ge=0, le=64
    )
    measured_occasions: int = setting(5, "Occasions of each cycle before those.", ge=1, le=256)
    rx_beam: Literal["learnt", "best"] = setting(
        "learnt", "A UE receives on one beam, which it learns from SSB bursts; or it has the best one for free."
    )
    error_db: float = setting(2.0, "Gaussian error of L1-RSRP after filtering: 95% lie within this.", ge=0, le=20)
    thermal_noise: bool = setting(True, "Add the error that noise gives an estimate, which grows at low SNR.")
    detection_db: float = setting(
        -6.0, "With thermal noise, a beam whose SINR is below this is not detected.", ge=-100, le=30
    )
    interference: bool = setting(True, "Other cells add to the noise of measurements and of downlink messages.")
    position_error_m: float = setting(
        1.0, "Standard deviation of each coordinate of a UE's position, for a plugin that asks for it.", ge=0, le=1000
    )

    @property
    def cycle(self) -> int:
        return self.measured_occasions + self.skipped_occasions

    def is_skipped(self, occasion: int) -> bool:
        return occasion % self.cycle >= self.measured_occasions

    def instant(self, occasion: int) -> int:
        """A skipped occasion's place in its prediction window, from 1. It is 0 for a measured occasion."""
        return max(0, occasion % self.cycle - self.measured_occasions + 1)

    def is_scored(self, occasion: int) -> bool:
        """Whether predictions for it count towards accuracy. Where occasions are skipped, only those do."""
        return not self.skipped_occasions or self.is_skipped(occasion)

    def is_monitored(self, occasion: int) -> bool:
        """Whether a monitoring sweep may fall on it. Where occasions are skipped, only on the first of them."""
        return not self.skipped_occasions or self.instant(occasion) == 1


class InferenceSettings(Section):
    side: Literal["network", "ue"] = setting("network", "Where the predictor runs.")
    top_k: int = setting(4, "Beams in a UE's prediction report.", ge=1, le=4)
    report_rsrp: bool = setting(False, "That report also gives their predicted RSRP.")
    second_round_beams: int = setting(0, "Best predicted beams to sweep again, serving the strongest.", ge=0, le=64)
    latency_ms: float = setting(0.0, "Time that a prediction takes.", ge=0, le=1000)
    least_at_ue_ms: float = setting(
        0.5, "The least that it takes at a UE. A model that predicts skipped occasions takes twice that.", ge=0, le=1000
    )


class SignallingSettings(Section):
    profile: Literal["rel19", "ideal"] = setting(
        "rel19", "Rel-19's procedures and limits, or the paper's ideal. It sets every such setting that is not set."
    )
    reports: Literal["periodic", "event"] = setting(
        "periodic", "A UE reports at each occasion, or when an event of `event_reports` holds."
    )
    quantised: bool = setting(True, "Reports carry codes, not exact values. Their size is the same either way.")
    rsrp_step_db: float = setting(1.0, "Step of a report's strongest L1-RSRP.", ge=0.05, le=16)
    differential_step_db: float = setting(2.0, "Step of the others' differences from it.", ge=0.05, le=16)
    max_report_beams: int = setting(
        8,
        "Beams in one report. A predictor gets all of Set B in several, or this many if it accepts partial reports.",
        ge=1,
        le=MAX_BEAMS,
    )
    legacy_report_beams: int = setting(
        4, "Beams in a report of a legacy sweep, SSB or second round.", ge=1, le=MAX_BEAMS
    )
    report_delay_slots: int = setting(
        4, "From a measurement to the gNB, before any wait for the uplink.", ge=1, le=10_000
    )
    sweeps_take_time: bool = setting(True, "That delay starts only when the last reference signal has been sent.")
    request_delay_slots: int = setting(4, "From a DCI that asks for a sweep to the sweep.", ge=1, le=10_000)
    config_delay_slots: int = setting(80, "From an RRC message to its use.", ge=1, le=10_000)
    tci: Literal["standard", "ideal"] = setting(
        "standard", "Active TCI states, acknowledgements and the standard's delays; or any beam by one message."
    )
    tci_delay_slots: int = setting(
        1, "From the gNB's choice to the UE. With `ideal`, to the beam in use.", ge=1, le=10_000
    )
    active_tci_states: int = setting(8, "States that a DCI can choose from.", ge=2, le=8)
    beam_application_slots: int = setting(2, "beamAppTime: from a DCI's acknowledgement to its beam.", ge=1, le=24)
    known_by_parent: bool = setting(True, "A TCI state is also known if just its parent SSB beam was reported.")
    ssb_period_ms: float = setting(20.0, "Time between SSB bursts.", ge=5, le=160)
    ssb_report_ms: float = setting(160.0, "Time between a UE's SSB reports, rounded up to whole bursts.", gt=0, le=1e7)
    p3_period_ms: float = setting(
        0.0, "Time between sweeps of a UE's Rx beams on its Tx beam; 0 for none.", ge=0, le=1e7
    )
    collection_period_ms: float = setting(
        0.0, "Time between reports of all Set A as training data; 0 for none.", ge=0, le=1e7
    )
    loss_rate: float = setting(0.0, "Share of messages lost at random.", ge=0, le=1)
    loss_by_snr: bool = setting(True, "Messages are also lost on a weak beam pair.")
    max_repeats: int = setting(
        8, "After so many unanswered repeats, a gNB sends a UE nothing until it hears from it.", ge=0, le=1000
    )

    @property
    def acknowledged(self) -> bool:
        """Whether commands are acknowledged and repeated, which any loss of messages needs."""
        return self.tci == "standard"


class EventReportSettings(Section):
    event: Literal[1, 2, 7] = setting(
        2, "1: the beam in use is weak. 2: another is better. 7: another is better than an active TCI state."
    )
    level_dbm: float = setting(-100.0, "Event 1: the L1-RSRP that the beam in use falls below.", ge=-156, le=-31)
    margin_db: float = setting(2.0, "Events 2 and 7: how much better the other beam is.", ge=0, le=31)
    active_rank: int = setting(1, "Event 7: Q, the place of that state among the active ones.", ge=1, le=8)
    count: int = setting(
        2, "Occasions at which the event must hold for one beam. With 1 there is no window.", ge=1, le=16
    )
    window_ms: float | None = setting(
        None, "The time within which they must come. If unset, twice as many measurement periods.", ge=4, le=1280
    )
    mode: Literal["A", "B"] = setting("A", "The gNB asks for the report by DCI, or has granted room for it beforehand.")
    grant_delay_slots: int = setting(2, "Mode B: the least time from the UE's indicator to its report.", ge=1, le=37)
    beams: int = setting(4, "Beams in a report of measurements, beside the one in use.", ge=1, le=4)

    def window_s(self, period_ms: float) -> float:
        return (self.window_ms or 2 * self.count * period_ms) / 1000


# By default the gNB remembers enough reports to average their errors out, but none that are likely to be stale.
_USUAL_REPORTS = 5
_USUAL_MEMORY_MS = 240


class SwitchingSettings(Section):
    memory_ms: float | None = setting(
        None,
        "The gNB compares beams over the reports of this long a time, rounded up to whole periods. If unset, over "
        f"those of {_USUAL_MEMORY_MS} ms, but at most {_USUAL_REPORTS}.",
        ge=0,
        le=10_000,
    )
    margin_db: float = setting(
        1.0,
        "It changes a UE's beam only for one that is better by more than this, or if no such report names it.",
        ge=0,
        le=30,
    )
    every_scheme: bool = setting(False, "They also apply to a scheme of yours that does not set `uses_switching`.")

    def reports(self, period_ms: float) -> int:
        """How many the gNB remembers."""
        memory_ms = min(_USUAL_MEMORY_MS, _USUAL_REPORTS * period_ms) if self.memory_ms is None else self.memory_ms
        return max(1, ceil(memory_ms / period_ms - 1e-9))

    def is_on(self, period_ms: float) -> bool:
        """Whether the gNB does more than serve each report's best beam."""
        return self.margin_db > 0 or self.reports(period_ms) > 1


# What `monitoring.kpi` brings with it.
KPIS = following(
    ("margin", "top_k", "gap", "rsrp_error", "confidence"),
    {"monitoring.threshold": (0.2, 0.2, 4, 5, 0.3), "monitoring.hysteresis": (0.6, 0.6, 2, 2, 0.1)},
)


class MonitoringSettings(Section):
    enabled: bool = setting(True, "Check the predictor against sweeps, and fall back where it fails.")
    report: Literal["rsrp", "rs-pai", "event"] = setting(
        "rsrp",
        "The UE reports the sweep, and the network judges; or it judges its own model, and reports the KPI "
        "after each sweep, or only when a sweep speaks for a switch.",
    )
    beams: tuple[Annotated[int, Field(ge=0, strict=True)], ...] = setting(
        (),
        "The beams to sweep, beside each model's latest. If empty, Set A, or the scheme's own choice.",
        max_length=MAX_BEAMS,
    )
    period_ms: float = setting(400.0, "Time between a cell's sweeps, rounded up to whole occasions.", gt=0, le=1e7)
    recheck_ms: float = setting(40.0, "Time until a UE in doubt is checked again, rounded up likewise.", gt=0, le=1e7)
    kpi: Literal["margin", "top_k", "gap", "rsrp_error", "confidence"] = setting(
        "margin",
        "Accuracy within margin_db; accuracy of the inference.top_k beams; RSRP gap; error of predicted "
        "RSRP; or the model's confidence, which needs no sweep. It sets threshold and hysteresis, unless they are set.",
    )
    margin_db: float = setting(3.0, "A predicted beam further than this below the best is a miss.", ge=0, le=100)
    best_measured: Literal[1, 2] = setting(1, "A Top-K hit needs one of this many best beams among those predicted.")
    window: int = setting(3, "The KPI is the mean of this many checks.", ge=1, le=1000)
    threshold: float = setting(0.2, "A model fails if its KPI is worse than this: a share, or dB.", ge=0, le=100)
    hysteresis: float = setting(0.6, "It returns once its KPI is this much better than the threshold.", ge=0, le=100)
    hold_ms: float = setting(200.0, "Least time from a switch to a return.", ge=0, le=1e7)
    scope: Literal["ue", "cell"] = setting(
        "ue", "Decide for each UE, or for a whole cell by the mean of its UEs' KPIs."
    )
    ladder: tuple[str, ...] = setting(
        (), "Models to try in turn before the fallback: built-in names or `.onnx` files.", max_length=8
    )
    fallback: str = setting(
        "exhaustive", "The scheme to fall back to, at the network: a built-in name or an `.onnx` file."
    )
    applicability: bool = setting(True, "A UE is told its cell's associated ID, and refuses a model that lacks it.")

    @property
    def in_db(self) -> bool:
        """Whether the KPI is an error in dB, of which less is better, and not a share."""
        return self.kpi in ("gap", "rsrp_error")

    @model_validator(mode="after")
    def _can_switch(self) -> Self:
        if not self.in_db and self.threshold > 1:
            raise ValueError(f"threshold is a share from 0 to 1 for kpi = '{self.kpi}'. For dB, use kpi = 'gap'")
        if not (self.hysteresis <= self.threshold if self.in_db else self.threshold + self.hysteresis <= 1):
            raise ValueError(
                f"no {self.kpi} KPI can be {self.hysteresis:g} better than {self.threshold:g}, so no model could "
                f"return. Set monitoring.hysteresis to at most {self.threshold if self.in_db else 1 - self.threshold:g}"
            )
        if self.report == "rs-pai" and (self.kpi not in ("top_k", "margin") or self.window not in (1, 3, 7, 15)):
            raise ValueError("report = 'rs-pai' counts hits, so kpi is top_k or margin, and window 1, 3, 7 or 15")
        if self.report == "event" and self.scope == "cell":
            raise ValueError("scope = 'cell' needs every UE's KPI, which report = 'event' does not give")
        return self


class LinkSettings(Section):
    enabled: bool = setting(True, "Run the data plane. Without it, throughput is null.")
    tdd_pattern: str = setting(
        "DDDSU", "Slots that repeat: D downlink, U uplink, S ten downlink symbols.", pattern="^D[DSU]*$", max_length=80
    )
    overhead: float = setting(0.16, "Fixed share of downlink resource elements that carry no data.", ge=0, le=0.9)
    count_rs: bool = setting(True, "Also take from data the symbols that SSB and CSI-RS occupy.")
    max_rank: Literal[1, 2] = setting(2, "Layers, over the two polarisations.")
    csi_period_ms: float = setting(5.0, "Time between a UE's CSI measurements for link adaptation.", gt=0, le=1000)
    csi_delay_slots: int = setting(4, "From a CSI measurement to its use; at most the CSI period.", ge=1, le=10_000)
    target_bler: float = setting(0.1, "Block error rate that the outer loop aims at.", gt=0, le=0.5)
    fairness_window_ms: float = setting(100.0, "Time constant of the proportional-fair average.", ge=2, le=1e5)
    fading_interferers: int = setting(
        3, "Strongest cells of other sites that can fade. The rest interfere with their mean gain.", ge=0, le=192
    )
    fading_share: float = setting(
        0.1, "An interferer below this share of a slot's noise and interference uses its mean gain.", ge=0, le=1
    )


# What `traffic.model` brings with it. The queues start empty, and take about a second to fill.
TRAFFIC_MODELS = following(("full_buffer", "ftp3"), {"warmup_s": (0.2, 1.0)})


class TrafficSettings(Section):
    model: Literal["full_buffer", "ftp3"] = setting("full_buffer", "Data always waiting, or FTP model 3.")
    file_mb: float = setting(0.5, "Size of an FTP file, in megabytes.", ge=1e-4, le=1000)
    files_per_s: float = setting(2.0, "Mean rate at which files reach each UE.", ge=1e-3, le=1000)
    utilisation: float | None = setting(
        None,
        "In place of that: the share of downlink slots that are to carry data under a full sweep. Pilot drops find the "
        "rate, which every scheme is then offered.",
        ge=0.02,
        le=0.85,
    )


class OutputSettings(Section):
    full_beams: bool = setting(False, "Add every Set A beam's score and true RSRP to the `beams` table.")
    link_period_ms: float | None = setting(
        None,
        "Fill the `link_quality` table, with a row for each UE and each such time: SINR, MCS, rank, BLER, utilisation "
        "and latency.",
        ge=1,
        le=10_000_000,
    )

"""The sections of a scenario, and the sizes and times that follow from them."""

from math import ceil, log10
from typing import Any

from nrsim.limits import MAX_DURATION_S
from nrsim.scenario import mobility as m
from nrsim.scenario import procedures as p
from nrsim.scenario import settings as s
from nrsim.scenario.events import Event
from nrsim.scenario.sources import PathSettings, TraceSettings
from nrsim.scenario.toml_file import flatten
from nrsim.scenario.user_file import UserFile

THERMAL_NOISE_DBM_HZ = -174
_FR2_FROM_GHZ = 24.25


class AllSettings(s.Section):
    """The values of a scenario. `Scenario` adds the rules between them, and the ways to load and change them."""

    duration_s: float = s.setting(
        2.0,
        "Simulated time that is scored. Where occasions are skipped, it is rounded up to whole cycles.",
        gt=0,
        le=MAX_DURATION_S,
    )
    warmup_s: float = s.setting(0.2, "Simulated time before that, left out of all results.", ge=0, le=3600)
    predictor: str = s.setting("spatial_16_64", "A built-in name or an `.onnx` file, used unless a run names another.")
    network: s.NetworkSettings = s.NetworkSettings()
    carrier: s.CarrierSettings = s.CarrierSettings()
    channel: s.ChannelSettings = s.ChannelSettings()
    trace: TraceSettings = TraceSettings()
    paths: PathSettings = PathSettings()
    gnb: s.GnbSettings = s.GnbSettings()
    ue: s.UeSettings = s.UeSettings()
    measurement: p.MeasurementSettings = p.MeasurementSettings()
    inference: p.InferenceSettings = p.InferenceSettings()
    signalling: p.SignallingSettings = p.SignallingSettings()
    event_reports: p.EventReportSettings = p.EventReportSettings()
    switching: p.SwitchingSettings = p.SwitchingSettings()
    recovery: m.RecoverySettings = m.RecoverySettings()
    radio_link: m.RadioLinkSettings = m.RadioLinkSettings()
    handover: m.HandoverSettings = m.HandoverSettings()
    ltm: m.LtmSettings = m.LtmSettings()
    monitoring: p.MonitoringSettings = p.MonitoringSettings()
    link: p.LinkSettings = p.LinkSettings()
    traffic: p.TrafficSettings = p.TrafficSettings()
    output: p.OutputSettings = p.OutputSettings()
    events: tuple[Event, ...] = s.setting((), "Timed changes of array, speed, blockage or predictor.", max_length=1000)

    def value(self, key: str) -> Any:
        """A setting by its dotted key, as JSON would hold it."""
        return self.values()[key]

    def values(self) -> dict[str, Any]:
        return dict(flatten(self.model_dump(mode="json")))

    @property
    def cells(self) -> int:
        if self.trace.file:
            return self.ues  # passes are made one after another, so each has the cell to itself
        return (len(self.network.site_positions_m) or self.network.sites) * self.network.sectors_per_site

    @property
    def ues(self) -> int:
        placed = 0 if self.channel_file else len(self.ue.positions_m or self.ue.waypoints_m)
        return placed or self.network.ues or self.cells * self.network.ues_per_sector

    @property
    def channel_file(self) -> UserFile | None:
        """The trace or the ray-traced paths that stand in for the channel model."""
        return self.trace.file or self.paths.file

    @property
    def has_array(self) -> bool:
        """Whether beams are formed on arrays. If not, they are those of a trace, and their shapes are not known."""
        return not self.trace.file

    @property
    def beam_file(self) -> UserFile | None:
        """The trace or the codebook that says which beams Set A has."""
        return self.trace.file or self.gnb.codebook

    @property
    def step_slots(self) -> int:
        """The slots from one sweep of a trace, or one step of ray-traced paths, to the next."""
        step_ms = (self.trace.interval_ms if self.trace.file else self.paths.step_ms) or self.measurement.period_ms
        return max(self.carrier.slots(step_ms / 1000), 2 if self.trace.file else 1)  # a period takes two slots

    @property
    def rs_power_dbm(self) -> float:
        """A cell's transmit power per resource element."""
        return self.gnb.tx_power_dbm - 10 * log10(self.carrier.subcarriers)

    @property
    def ue_noise_dbm(self) -> float:
        """Noise per resource element on one of a UE's branches."""
        return THERMAL_NOISE_DBM_HZ + 10 * log10(self.carrier.subcarrier_spacing_khz * 1e3) + self.ue.noise_figure_db

    @property
    def period_slots(self) -> int:
        return self.carrier.slots(self.measurement.period_ms / 1000)

    @property
    def ssb_period_slots(self) -> int:
        return self.carrier.slots(self.signalling.ssb_period_ms / 1000)

    @property
    def sampling_slots(self) -> int:
        """The slots between samples of every beam pair: SSB bursts if each occasion is at one, and else occasions."""
        bursts_include_occasions = self.tracks_ssb and not self.period_slots % self.ssb_period_slots
        return self.ssb_period_slots if bursts_include_occasions else self.period_slots

    @property
    def neighbour_slots(self) -> int:
        """The slots between two inputs of the L3 filter, or two ideal selections of cells."""
        return self.bursts(self.handover.period_ms) * self.ssb_period_slots

    @property
    def cell_search_slots(self) -> int:
        """A handset's measurement period (TS 38.133 9.2.5.2), in which it finds new cells. In FR2 it sweeps beams."""
        least_ms, bursts = (400, 24) if self.carrier.frequency_ghz >= _FR2_FROM_GHZ else (200, 5)
        return max(self.carrier.slots(least_ms / 1000), bursts * self.ssb_period_slots)

    def rx_beam_in_turn(self, slot: Any) -> Any:
        """The Rx beam that the UEs receive the SSB burst of this slot on, or of each of an array of slots."""
        return slot // self.ssb_period_slots % self.ue.rx_beams

    @property
    def planning_slots(self) -> int:
        """How long before an occasion its configuration and monitoring requests are sent."""
        return min(max(self.signalling.config_delay_slots, self.request_slots), self.period_slots - 1)

    @property
    def answer_slots(self) -> int:
        """The most slots from an occasion until a second round has been reported, without the time for inference."""
        signalling = self.signalling
        frame = len(self.link.tdd_pattern)
        exchange = signalling.report_delay_slots + signalling.request_delay_slots + 2 * frame
        slots = signalling.report_delay_slots + frame + exchange
        if signalling.reports == "event":
            slots += exchange if self.event_reports.mode == "A" else self.event_reports.grant_delay_slots + frame
        if signalling.sweeps_take_time:  # each of the two rounds, with at least ten symbols in a downlink slot
            frames = ceil((self.gnb.set_a + 4 * self.gnb.ssb_beams) / 10 / (frame - self.link.tdd_pattern.count("U")))
            slots += 2 * min(frames * frame, self.period_slots)
        return slots

    @property
    def least_at_ue_slots(self) -> int:
        """Of a model's inference at a UE, in BM-Case 1."""
        return ceil(self.inference.least_at_ue_ms / 1000 * self.carrier.slots_per_s - 1e-9)

    @property
    def request_slots(self) -> int:
        return self.signalling.request_delay_slots + self.link.tdd_pattern.count("U")

    @property
    def tracks_ssb(self) -> bool:
        """Whether UEs receive every SSB burst, and get their first beam by random access."""
        needs = (self.signalling.acknowledged, self.recovery.enabled, self.handover.enabled)
        return any(needs) or self.measurement.rx_beam == "learnt"

    @property
    def monitors_radio_links(self) -> bool:
        return self.recovery.enabled or self.handover.enabled

    @property
    def measures_neighbours(self) -> bool:
        return self.handover.enabled and self.cells > 1

    @property
    def hears_interference(self) -> bool:
        return self.measurement.interference and self.has_array and self.cells > 1

    @property
    def selects_cells_ideally(self) -> bool:
        return self.handover.ideal and not self.handover.enabled

    def occasions(self, ms: float) -> int:
        """A time, rounded up to whole measurement periods."""
        return ceil(ms / self.measurement.period_ms * (1 - 1e-9))

    def bursts(self, ms: float) -> int:
        """A time, rounded up to whole SSB periods."""
        return ceil(ms / self.signalling.ssb_period_ms * (1 - 1e-9))

    @property
    def csi_period_slots(self) -> int:
        return self.carrier.slots(self.link.csi_period_ms / 1000)

    @property
    def scored_slots(self) -> range:
        """The slots after the warm-up."""
        start = self.carrier.slots(self.warmup_s)
        return range(start, start + self.carrier.slots(self.duration_s))

    @property
    def scored_occasions(self) -> range:
        """The occasions after the warm-up. Occasion 0 is at time 0."""
        slots = self.scored_slots
        return range(ceil(slots.start / self.period_slots), ceil(slots.stop / self.period_slots))

    @property
    def late_events(self) -> list[Event]:
        """The events that would come after the end of the drop."""
        return [event for event in self.events if self.carrier.slots(event.at_s) >= self.scored_slots.stop]

    def occasion_s(self, occasion: int) -> float:
        return occasion * self.period_slots / self.carrier.slots_per_s

    def occasion_at(self, time_s: float) -> int:
        """The occasion that is nearest to this time."""
        return round(time_s * 1000 / self.measurement.period_ms)

"""Channels without chance, and runs that are read slot by slot.

The tests' slots are worked out, without running the simulator, from these rules of the `rel19` profile:

- A millisecond has 8 slots. Burst n, and occasion n, start in slot 160 n.
- The frame is DDDSU, with 14 + 14 + 14 + 10 = 52 downlink symbols. So slots 4, 9, 14, ... are U.
- 16 SSB beams take 64 symbols, so a burst ends in its slot 5. With 64 CSI-RS, 128 = 2 x 52 + 24 end in slot 11.
- What a UE sends in slot s takes the first U slot from s + 3 on, and arrives as that ends.
- A DCI that asks for something and an access response take 4 slots, a TCI command 1, and RRC 80.
- So an access request in slot s, a multiple of 5, arrives at s + 5, its answer at s + 9, and the beam at s + 11.
- The noise in a resource element is -174 + 50.8 + 10 = -113.2 dBm.
"""

from collections import defaultdict

import numpy as np
import pandas as pd

import nrsim

SLOTS_PER_S = 8000
EXACT = {
    "signalling.profile": "rel19",
    "measurement.error_db": 0,
    "measurement.thermal_noise": False,
    "measurement.interference": False,
    "measurement.filter_samples": 1,
    "monitoring.enabled": False,
    "link.enabled": False,
    "warmup_s": 0,
    "predictor": "exhaustive",
}
# Beam 2 is the middle of SSB beam 0, so random access gives the best beam. Beam 22 is the middle of SSB beam 5.
FIRST_DBM = {2: -80, 20: -90, 21: -92, 22: -94}
EVERY_BEAM = range(64)
# The azimuths of the middle beams of SSB beams 2 and 1: -60 + 7.5 (beam + 0.5).
AZIMUTH_DEG = {10: 18.75, 6: -11.25}
ONE_RX_BEAM = {"ue.columns": 1, "ue.beam_azimuths_deg": [0], "ue.panels": 1, "ue.bearing_deg": 180}
PLAIN_SITES = {"network.sectors_per_site": 1, "network.bearings_deg": [0], "gnb.element": "isotropic"}


def one_cell(folder, bursts, steps=(), changes=()):
    """A trace of 64 beams, at `FIRST_DBM` or -110 dBm. Each step, {burst: {beam or beams: dBm}}, holds from then on."""
    dbm = np.full((bursts, 64), -110.0)
    for burst, levels in [(0, FIRST_DBM), *sorted(dict(steps).items())]:
        for beams, level in levels.items():
            dbm[burst:, beams] = level
    np.save(folder / "trace.npy", dbm)
    return nrsim.Scenario().override({"trace.file": folder / "trace.npy", "trace.unit": "dbm"} | EXACT | dict(changes))


def cells(folder, bursts, steps, changes=(), beam_of=lambda burst, cell: 10):
    """One UE with a path from each cell. Each step, {burst: [dB of each cell]}, holds from then on.

    At 0 dB, the narrow beam has 40 - 28 - 100 + 17 = -71 dBm, or an SNR of 42 dB.
    """
    ray = {"zod_deg": 95, "aoa_deg": 180, "zoa_deg": 90, "delay_ns": 50, "phase_deg": 0}
    rays = [
        ray | {"time_ms": 20 * burst, "site": cell, "gain_db": db - 100, "aod_deg": AZIMUTH_DEG[beam_of(burst, cell)]}
        for burst in range(bursts)
        for cell, db in enumerate(steps[max(start for start in steps if start <= burst)])
    ]
    pd.DataFrame(rays).to_csv(folder / "paths.csv", index=False)
    settings = {"paths.file": folder / "paths.csv"} | ONE_RX_BEAM | PLAIN_SITES | EXACT
    return nrsim.Scenario().override(settings | dict(changes))


def slots(seconds):
    return [round(each * SLOTS_PER_S) for each in seconds]


class Timeline:
    """A run of one UE, which loses every message that is sent in the slots of `lost`, or that share of them.

    Attributes:
        at_ue: (slot, cell, beam) at each change of what the UE uses.
        at_gnb: by cell, (slot, beam) at each change of what that gNB uses for it while it is there.
    """

    def __init__(self, scenario, predictor=None, lost=(), loss_rate=1, **arguments):
        self.at_ue = at_ue = []
        self.at_gnb = at_gnb = defaultdict(list)

        def watch(sim):
            while True:
                if (sim.slot in lost) != (sim.slot - 1 in lost):
                    sim.set_loss_rate(loss_rate * (sim.slot in lost))
                yield sim.wait(slots=1)
                slot, cell = sim.slot - 1, sim.ues[0].cell
                _note(at_ue, slot, cell, sim.ues[0].serving_beam)
                _note(at_gnb[cell], slot, sim.gnbs[cell].beams.get(0))

        self.result = result = nrsim.run(scenario, predictor, script=watch, **arguments)
        self.summary = result.summary
        self.link_events = result.link_events.assign(slot=slots(result.link_events.time_s))
        messages = result.messages[result.messages.ue.notna()]
        self.messages = messages.assign(slot=slots(messages.time_s), arrival=slots(messages.arrival_s))

    def of(self, *kinds, start=0, end=np.inf):
        """The messages of these kinds, or of all, that are sent from `start` until before `end`."""
        messages = self.messages[(self.messages.slot >= start) & (self.messages.slot < end)]
        return messages[messages.kind.isin(kinds)] if kinds else messages

    def sent(self, *kinds, **times):
        return self.of(*kinds, **times).slot.tolist()

    def exchange(self, *kinds, **times):
        """(kind, slot sent, slot of arrival, bits) of each."""
        return _rows(self.of(*kinds, **times), "kind", "slot", "arrival", "bits")

    def sweeps(self, cell):
        """The slots in which this cell starts to send CSI-RS, as it does while it takes the UE for its own."""
        return slots(self.result.messages.query("kind == 'csi_rs' and cell == @cell").time_s)

    def events(self, *more):
        """(slot, event, cause) of each row of `link_events`, and `more` of its columns."""
        return _rows(self.link_events, "slot", "event", "cause", *more)


def _note(changes, slot, *state):
    if not changes or changes[-1][1:] != state:
        changes.append((slot, *state))


def _rows(table, *columns):
    return [tuple(None if pd.isna(each) else each for each in row) for row in table[list(columns)].to_numpy(object)]

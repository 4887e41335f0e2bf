"""Users' procedures: their messages are delayed, lost and counted as nrsim's own are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import nrsim
from nrsim.cli.app import app
from nrsim.cli.options import parse_grid

EXAMPLE = f"{Path(__file__).parents[2] / 'scenarios' / 'own_procedure.py'}:SweepOnFade"
SLOT_S = 1 / 8000


@pytest.fixture(scope="module")
def cell():
    changes = {"network.sites": 1, "network.ues_per_sector": 3, "duration_s": 0.4, "warmup_s": 0}
    return nrsim.Scenario.load("default").override(changes | {"link.enabled": False})


@pytest.fixture(scope="module")
def lossless(cell):
    return cell.override({"signalling.loss_by_snr": False, "signalling.loss_rate": 0, "handover.enabled": False})


@dataclass
class Ping(nrsim.Message):
    bits = 12
    sent_s: float


@dataclass(frozen=True)
class Pong(nrsim.Message):
    bits = 5
    sent_s: float


@dataclass
class Echo:
    period_s: float = 0.01

    def at_ue(self, ue):
        ue.start(self.listen(ue))
        while ue.time_s < 0.35:
            ue.send(Ping(ue.time_s))
            yield ue.wait(self.period_s)

    def listen(self, ue):
        while True:
            pong = yield ue.receive(Pong)
            ue.record("echoes", round_trip_s=ue.time_s - pong.sent_s, luck=ue.rng.random())

    def at_gnb(self, gnb):
        while True:
            ping = yield gnb.receive(Ping)
            gnb.send(ping.ue, Pong(ping.sent_s))


def of_kind(result, kind):
    return result.messages[result.messages.kind == kind]


@settings(max_examples=5, deadline=None, derandomize=True)
@given(report_slots=st.integers(1, 40), request_slots=st.integers(1, 40))
def test_a_round_trip_takes_the_scenarios_delays(lossless, report_slots, request_slots):
    delays = {"signalling.report_delay_slots": report_slots, "signalling.request_delay_slots": request_slots}
    echoes = nrsim.run(lossless.override(delays), procedures=[Echo]).echoes
    # The pings leave at the start of DDDSU. Each ends with an uplink slot, so each pong leaves at a start too.
    uplink_slots = 5 * -(-report_slots // 5)
    assert len(echoes) == 9 * 35
    assert echoes.round_trip_s.to_numpy() / SLOT_S == pytest.approx(uplink_slots + request_slots)


def test_messages_are_counted_in_the_overhead(lossless):
    without, result = nrsim.run(lossless), nrsim.run(lossless, procedures=[Echo])
    for key, bits in (("ul_bits_per_ue_s", 12), ("dl_bits_per_ue_s", 5)):
        assert result.summary[key] - without.summary[key] == pytest.approx(35 * bits / 0.4)
    assert len(of_kind(result, "ping")) == len(of_kind(result, "pong")) == 9 * 35
    assert result.beams.predicted_beam.equals(without.beams.predicted_beam)


def test_a_lost_message_is_counted_and_never_arrives(lossless):
    result = nrsim.run(lossless.override({"signalling.loss_rate": 0.3}), procedures=[Echo])
    pings, pongs = of_kind(result, "ping"), of_kind(result, "pong")
    assert pings.lost.mean() == pytest.approx(0.3, abs=0.08)
    assert len(pongs) == (~pings.lost).sum()
    assert len(result.echoes) == (~pongs.lost).sum()


def test_no_message_is_missed_while_a_procedure_is_busy(lossless):
    class Slow(Echo):
        def at_gnb(self, gnb):
            yield gnb.wait(0.2)
            yield from super().at_gnb(gnb)

    assert len(nrsim.run(lossless, procedures=[Slow]).echoes) == 9 * 35


def test_a_wait_for_a_message_times_out(lossless):
    class Waiting:
        def at_ue(self, ue):
            answer = yield ue.receive(Pong, timeout_s=0.05)
            ue.record("waits", answered=answer is not None)

    waits = nrsim.run(lossless, procedures=[Waiting]).waits
    assert waits.time_s.tolist() == pytest.approx([0.05] * 9)
    assert not waits.answered.any()


def test_an_unhandled_message_is_an_error(lossless):
    class Unheard:
        def at_ue(self, ue):
            ue.send(Ping(0))

    with pytest.raises(nrsim.NrsimError, match="A Ping reached a gNB, and no procedure there handles it"):
        nrsim.run(lossless, procedures=[Unheard])


class HandoverReport(nrsim.Message):
    bits = 1


class Sizeless(nrsim.Message):
    pass


def forgets_to_yield(ue):
    while True:
        ue.wait(0.01)


def yields_a_number(ue):
    yield 0.01


@pytest.mark.parametrize(
    ("steps", "error"),
    [
        (lambda ue: ue.send("ping"), "subclass of nrsim.Message"),
        (lambda ue: ue.send(Sizeless()), "Sizeless needs its size as `bits`"),
        (lambda ue: ue.send(HandoverReport()), "own procedures send 'handover_report'"),
        (lambda ue: ue.wait(-1), "0 or more seconds"),
        (lambda ue: ue.receive("pong"), "receive takes classes"),
        (lambda ue: ue.change_cell(3), "from 0 to 2, not 3"),
        (lambda ue: setattr(ue, "serving_beam", 3), "cannot be assigned to"),
        (forgets_to_yield, "Is a `yield` missing"),
        (yields_a_number, "it yielded 0.01"),
    ],
)
def test_a_mistake_is_named_with_its_procedure(cell, steps, error):
    class Faulty:
        def at_ue(self, ue):
            return steps(ue)

    with pytest.raises(nrsim.NrsimError, match=f"(?s)Faulty.*{error}"):
        nrsim.run(cell, procedures=[Faulty])


def test_a_sweep_costs_its_reference_signals_and_measurements(lossless):
    class Once:
        def at_gnb(self, gnb):
            yield gnb.wait(0.105)
            for ue in gnb.ues:
                rsrp_dbm = yield gnb.sweep(ue, range(10))
                gnb.record("sweeps", best=int(rsrp_dbm.argmax()), reported=int(np.isfinite(rsrp_dbm).sum()))

    without, result = nrsim.run(lossless), nrsim.run(lossless, procedures=[Once])
    assert result.summary["measurements_per_ue_s"] - without.summary["measurements_per_ue_s"] == pytest.approx(10 / 0.4)
    assert result.summary["rs_per_cell_s"] - without.summary["rs_per_cell_s"] == pytest.approx(3 * 10 / 0.4)
    assert result.sweeps.best.max() < 10
    assert result.sweeps.reported.max() == 4


def test_a_procedure_can_replace_beam_selection(lossless):
    class Fixed:
        replaces = "beam_selection"

        def at_gnb(self, gnb):
            while True:
                report = yield gnb.receive(nrsim.MeasurementReport)
                gnb.indicate(report.ue, 30 + report.ue % 2)

    sim = nrsim.Simulation(lossless.override({"recovery.enabled": False}), procedures=[Fixed])
    summary = sim.run().summary
    assert summary["top1"] is summary["no_prediction_share"] is None
    assert summary["fallback_share"] == 0
    assert [ue.serving_beam for ue in sim.ues] == [30 + ue % 2 for ue in range(9)]


def test_a_procedure_can_replace_handover(cell):
    class Strongest:
        replaces = "handover"

        def at_ue(self, ue):
            yield ue.wait(0.1)
            own = int(np.nanargmax((yield ue.measure_cells())))
            ue.change_cell((own + 1) % 3)
            yield ue.wait(0.1)
            ue.change_cell(own)

    result = nrsim.run(cell.override({"channel.los": "always"}), procedures=[Strongest])
    assert of_kind(result, "handover_report").empty
    assert result.summary["handovers"] >= 16


def test_each_ue_draws_its_own_numbers_and_workers_change_none(lossless):
    here, away = (nrsim.run(lossless, drops=2, workers=workers, procedures=[Echo]) for workers in (1, 2))
    assert here.echoes.equals(away.echoes)
    assert here.echoes.luck.nunique() == 2 * 9 * 35


def test_the_command_line_runs_a_procedure_with_arguments(tmp_path):
    words = ["run", "default", "--set", "network.sites=1", "--set", "duration_s=0.2", "--set", "ue.speed_kmph=30"]
    done = CliRunner().invoke(app, [*words, "--extend", f"{EXAMPLE}(fade_db=1)", "--out", str(tmp_path / "out")])
    assert done.exit_code == 0, done.output
    assert len(of_kind(nrsim.load_results(tmp_path / "out")[0], "sweep_request")) > 10


@pytest.mark.parametrize("side", ["network", "ue"])
def test_a_scheme_can_send_nothing(lossless, side):
    class OddOnly:
        def measure(self, occasion):
            return nrsim.Sweep(range(64), side=side)

        def choose(self, seen):
            return nrsim.Choice(seen.rsrp_dbm[:, -1], send=seen.ue % 2 == 1)

    result = nrsim.run(lossless.override({"ue.speed_kmph": 60, "recovery.enabled": False}), OddOnly)
    sent = of_kind(result, "prediction_report" if side == "ue" else "tci_indication")
    assert set(sent.ue) == {1, 3, 5, 7}


def test_a_field_that_sending_would_overwrite_is_refused():
    with pytest.raises(nrsim.NrsimError, match=r"Go\.cell is filled in by sending"):

        class Go(nrsim.Message):
            cell: int


def test_a_users_messages_change_no_other_loss(cell):
    lossy = cell.override({"signalling.loss_rate": 0.2, "channel.los": "always"})  # so that no UE is given up on
    without, result = nrsim.run(lossy), nrsim.run(lossy, procedures=[Echo])
    assert without.messages.lost.any()
    assert result.beams.equals(without.beams)


def test_a_message_cannot_change_on_its_way(lossless):
    class Reusing:
        def at_ue(self, ue):
            buffer = np.zeros(1)
            ue.send(Ping(buffer))
            buffer[0] = 1

        def at_gnb(self, gnb):
            while True:
                gnb.record("values", value=(yield gnb.receive(Ping)).sent_s[0])

    assert nrsim.run(lossless, procedures=[Reusing]).table("values").value.tolist() == [0] * 9


@pytest.mark.parametrize("method", ["measure_cells", "measure_serving_beam"])
def test_a_ue_takes_one_sample_of_each_burst(cell, method):
    class Greedy:
        def at_ue(self, ue):
            while ue.index == 0:
                yield getattr(ue, method)()
                ue.record("samples_taken")

    times_s = nrsim.run(cell, procedures=[Greedy]).samples_taken.time_s
    assert times_s.tolist() == pytest.approx(np.arange(20) * 0.02, abs=0.001)


def test_a_ue_can_wait_for_its_first_beam(lossless):
    class Waiting:
        def at_ue(self, ue):
            ue.record("first", beam=(yield ue.next_beam()), in_use=ue.serving_beam)

    first = nrsim.run(lossless, procedures=[Waiting]).table("first")
    assert len(first) == 9
    assert first.beam.equals(first.in_use)


def test_a_varied_procedure_runs_beside_a_fixed_one(lossless):
    [grid] = parse_grid([f"procedures=none,{EXAMPLE}(fade_db=0.1,period_s=0.02)"]).values()
    results = nrsim.compare(lossless, ["exhaustive"], vary={"procedures": grid}, procedures=[Echo], drops=1)
    assert [len(each.echoes) for each in results] == [9 * 35] * 2
    assert [of_kind(each, "sweep_request").empty for each in results] == [True, False]


def test_a_kpi_that_misspells_a_column_is_refused(lossless):
    class Misspelt:
        def per_ue(self, drop):
            return {"bits": drop.table("messages", "ue", "bitz").groupby("ue").bitz.sum()}

    with pytest.raises(nrsim.NrsimError, match="no column 'bitz'"):
        nrsim.run(lossless, kpis=[Misspelt])

"""Collects a data set: the closed loop runs without its data plane, and schemes write down what they are shown."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nrsim.errors import NrsimError, blaming
from nrsim.plugins.extensions import ROLES, Extensions
from nrsim.plugins.fingerprint import code_digest, digest
from nrsim.plugins.loader import find_plugin, script_name
from nrsim.plugins.no_effect_notes import no_effect_notes
from nrsim.predictors.contract import Observation, PredictorSpec
from nrsim.results.campaign import campaign
from nrsim.results.folders import publish, write_json
from nrsim.results.storage import new_manifest
from nrsim.results.tables import Place, arrow_column, part_path
from nrsim.runs.runner import checked_run, each_drop
from nrsim.runs.workers import Progress
from nrsim.scenario.run_facts import RunFacts
from nrsim.scenario.scenario import Scenario
from nrsim.schemes.checks import check_sweep
from nrsim.schemes.contract import Choice, Occasion, Sweep
from nrsim.schemes.predicted import set_b_sweep
from nrsim.simulation.memory_caps import explaining_memory_errors
from nrsim.simulation.simulation import ScenarioLike, Script, Simulation, whole_number
from nrsim.training import Side
from nrsim.training.dataset import COLLECTION, FORMAT_VERSION, MANIFEST, RECEIPTS, SCHEMA, TABLE, Dataset, fingerprint
from nrsim.training.examples import not_stored

_ROWS_PER_GROUP = 16_384
_NOT_COLLECTED = {"link.enabled": False, "monitoring.enabled": False, "ue.legacy_share": 0}
Samples = int | Literal["all"] | None


@explaining_memory_errors()
def collect(
    scenario: ScenarioLike,
    out: str | os.PathLike[str],
    *,
    drops: int | None = None,
    samples: Samples = None,
    every: int = 1,
    side: Side = "ue",
    set_b: Sequence[int] | PredictorSpec | str | None = None,
    script: Script | None = None,
    seed: int = 0,
    workers: int = 1,
    progress: Progress | None = None,
    procedures: Sequence[Any] = (),
    mobility: Any = None,
) -> Dataset:
    """Write Set A, Set B and SSB measurements, labels and context to a folder.

    Args:
        out: a new or empty folder, or that of the same collection, which then goes on.
        drops: by default 200, or 1 where the channel comes from a file.
        samples: for each UE, after the warm-up. A sample is an occasion, or a whole cycle where the scenario skips
            occasions. This replaces `duration_s`, unless it is "all". By default 1, or all of a file.
        every: keep one occasion in so many. Nearer ones than the L1 filter is long share their fading.
        side: "ue" stores what the UEs measured, and "network" what their reports carried.
        set_b: beams of Set A, or the spec or name of the predictor whose Set B it is. By default, the scenario's.
        procedures, mobility: your own, as for `run`. There is no data plane, so no other extension applies.
    """
    if side not in ("ue", "network"):
        raise NrsimError(f"side must be 'ue' or 'network', not {side!r}.")
    every = whole_number("every", every, 1, 10**6)
    given = Scenario.load(scenario)
    scenario = collected_scenario(given, samples, every)
    drops = usual_drops(scenario) if drops is None else drops
    spec = _spec(scenario, set_b)
    drops, seed, workers = checked_run(scenario, drops, seed, workers)
    with blaming("Set B"):
        sweeps = _sweeps(scenario, spec, side)
    stored: dict[str, Any] = {"side": side, "every": every, "set_b": spec.set_b}
    stored |= {"set_b_codebook": spec.set_b_codebook, "partial_reports": spec.partial_reports}
    code = {"the code of nrsim": code_digest(), "the script": digest(script)}
    extensions = Extensions(scenario, {"procedures": procedures, "mobility": mobility})
    code |= {f"the {ROLES[role].noun}": digest(extensions.make(role)) for role in ("procedures", "mobility")}
    identity = scenario.values() | stored | {"seed": seed} | code
    with campaign(out, {".": identity}, drops, tables=(TABLE, RECEIPTS), record=COLLECTION) as place:
        left = [drop for drop in range(drops) if not _is_finished(place.folder, drop)]
        if progress is not None:
            progress(drops - len(left))
        job = partial(_collect_drop, scenario, sweeps, every, seed, script, extensions, place)
        each_drop(job, left, workers if left else 1, progress)
        receipts = [_read_receipt(place.folder, drop) for drop in range(drops)]
        own = {
            "format_version": FORMAT_VERSION,
            **stored,
            "script": script and script_name(script),
            "extensions": extensions.describe(),
            "codebook_ids": sorted({codebook for each in receipts for codebook in each["codebook_ids"]}),
            "files": [each["file"] for each in receipts],
            "notes": _notes(given, scenario, script),
        }
        write_json(place.folder / MANIFEST, new_manifest(scenario, seed, range(drops), True, own))
    return Dataset(out)


def usual_drops(scenario: Scenario) -> int:
    return 1 if scenario.channel_file else 200


def collected_scenario(scenario: Scenario, samples: Samples, every: int) -> Scenario:
    """Without data plane, monitoring and legacy UEs, and just long enough."""
    timing = scenario.measurement
    first = scenario.scored_occasions.start
    if every > 1 and timing.skipped_occasions:
        raise NrsimError("every must be 1 where occasions are skipped: a temporal model needs consecutive ones.")
    changes: dict[str, Any] = dict(_NOT_COLLECTED)
    samples = ("all" if scenario.channel_file else 1) if samples is None else samples
    if samples != "all":
        stop = first + (whole_number("samples", samples, 1, 10**7) - 1) * every + 1
        if timing.skipped_occasions:
            stop = first + -first % timing.cycle + samples * timing.cycle
        changes["duration_s"] = scenario.occasion_s(stop) - scenario.scored_slots.start / scenario.carrier.slots_per_s
    elif not scenario.scored_occasions:
        raise NrsimError("duration_s is too short to hold an occasion.")
    scenario = scenario.override(changes)
    for event in scenario.late_events:
        raise NrsimError(f"The event at {event.at_s:g} s lies after the last sample. Use more --samples, or `all`.")
    return scenario


def _notes(given: Scenario, collected: Scenario, script: Script | None) -> list[str]:
    """On the settings that the user gave and that cannot affect a data set."""
    facts = RunFacts(
        predictor="collect",
        names_its_predictor=False,
        is_baseline=False,
        kinds=frozenset(["predictor", "own"]),  # a data set is for any predictor
        monitored=False,
        asks_for_monitoring=False,
        asks_for_position=False,
        uses_switching=False,
        own_controller=False,
        scripted=script is not None,
        shows_scenario=script is not None,
    )
    overridden = [key for key in _NOT_COLLECTED if key in given.given_keys and given.value(key) != collected.value(key)]
    notes = [f"{key} had no effect, since collect turns it off" for key in overridden]
    return notes + no_effect_notes(collected, facts, among=given.given_keys)


def _spec(scenario: Scenario, set_b: Sequence[int] | PredictorSpec | str | None) -> PredictorSpec:
    set_a = scenario.gnb.set_a
    given = scenario.predictor if set_b is None else set_b
    if not isinstance(given, str | PredictorSpec):
        return PredictorSpec(set_a, given)
    spec = (
        getattr(find_plugin(given, as_data=set_b is None).make(scenario), "spec", None)
        if isinstance(given, str)
        else given
    )
    example = f"--set-b 0,4,...,{(set_a - 1) // 4 * 4}" if set_a > 8 else "--set-b 0,1"
    if not isinstance(spec, PredictorSpec) or spec.set_a != set_a:
        raise NrsimError(f"{given} has no Set B for the scenario's {set_a} beams. Give one, such as {example}")
    if beyond := not_stored(spec):
        raise NrsimError(f"A data set holds no {beyond}. Give a plain Set B, such as {example}")
    return spec


class _Apart(Sweep):
    """Its reports stand in for no other sweep's, so that Set B is quantised as it is when measured alone."""

    def covers(self, other: Sweep, most: int) -> bool:
        return False


def _sweeps(scenario: Scenario, spec: PredictorSpec, side: Side) -> dict[str, Sweep]:
    """By column. They rest at skipped occasions only where the L1 filter would otherwise know more than in the loop."""
    gnb = scenario.gnb
    timing = scenario.measurement
    skips = timing.skipped_occasions > 0 and timing.filter_samples > 1
    set_b = replace(set_b_sweep(spec, scenario), side=side, history=1, skips=skips, latency_slots=0)
    check_sweep(set_b, gnb)
    return {
        "set_a_dbm": _Apart(range(gnb.set_a), side=side, skips=skips),
        "ssb_dbm": _Apart(range(gnb.ssb_beams), "ssb", side, skips=skips),
        "set_b_dbm": set_b,
    }


class _Recorder:
    """A scheme that keeps what it is shown, by occasion. The one for Set A serves its strongest beam."""

    has_model = False

    def __init__(self, scenario: Scenario, sweep: Sweep, occasions: range) -> None:
        self._scenario = scenario
        self._sweep = sweep
        self._occasions = occasions
        self.seen: dict[int, np.ndarray] = defaultdict(lambda: np.full((scenario.ues, len(sweep.beams)), np.nan))

    def measure(self, occasion: Occasion) -> Sweep:
        return self._sweep

    def choose(self, seen: Observation) -> Choice:
        if (occasion := self._scenario.occasion_at(seen.time_s)) in self._occasions:
            self.seen[occasion][seen.ue] = np.where(seen.reported, seen.rsrp_dbm, np.nan)[:, 0]
        scores = np.zeros((len(seen.ue), self._scenario.gnb.set_a))
        scores[:, seen.beams] = seen.rsrp_dbm[:, 0]
        return Choice(scores, rsrp_dbm=scores[:, None])


class _SampleWriter:
    """Follows a drop's `beams` table, joins its truth to what the recorders saw, and writes that out."""

    def __init__(self, path: Path, sim: Simulation, occasions: range) -> None:
        self._sim = sim
        self._recorders = {"set_a_dbm": sim.predictor, **sim.shadows}
        self._occasions = occasions
        self._batches: list[Any] = []
        self.codebook_ids: set[str] = set()
        beams = [f"{field.name}.list.element" for field in SCHEMA if pa.types.is_list(field.type)]
        self._writer = pq.ParquetWriter(
            path, SCHEMA, compression="zstd", use_dictionary=False, use_byte_stream_split=beams
        )
        sim.follow("beams", self._add)

    def close(self) -> None:
        self._writer.close()

    def _add(self, beams: dict[str, np.ndarray]) -> None:
        sim = self._sim
        time_s = beams["time_s"][0]
        if (occasion := sim.scenario.occasion_at(time_s)) not in self._occasions:
            return
        # A pass of a trace that has ended keeps its rows, which are empty.
        rows = sim.scenario.ues
        present = beams["ue"]
        cell = np.array([ue.cell for ue in sim.ues])
        cell[present] = beams["cell"]
        genie_beam = np.ma.masked_all(rows, int)
        genie_beam[present] = beams["genie_beam"]
        true_dbm = np.full((rows, sim.scenario.gnb.set_a), np.nan)
        true_dbm[present] = beams["rsrp_dbm"]
        self.codebook_ids |= {gnb.settings.codebook_id for gnb in sim.gnbs}

        columns = sim.describe_ues(cell, time_s) | {"true_dbm": true_dbm, "genie_beam": genie_beam}
        columns |= {"ue": np.arange(rows), "time_s": np.full(rows, time_s)}
        columns |= {"drop": np.full(rows, sim.drop), "occasion": np.full(rows, occasion)}
        for name, recorder in self._recorders.items():
            columns[name] = recorder.seen[occasion]
            del recorder.seen[occasion]
        self._batches.append(pa.record_batch([arrow_column(columns[f.name], f.type) for f in SCHEMA], schema=SCHEMA))
        if len(self._batches) * rows >= _ROWS_PER_GROUP or occasion == self._occasions[-1]:
            self._writer.write_table(pa.Table.from_batches(self._batches))
            self._batches = []


def _collect_drop(
    scenario: Scenario,
    sweeps: dict[str, Sweep],
    every: int,
    seed: int,
    script: Script | None,
    extensions: Extensions,
    place: Place,
    drop: int,
    progress: Progress | None,
) -> None:
    draft = place.staging / f"{drop}.parquet"
    occasions = scenario.scored_occasions[::every]
    recorders = {column: partial(_Recorder, scenario, sweep, occasions) for column, sweep in sweeps.items()}
    serving = recorders.pop("set_a_dbm")
    sim = Simulation(
        scenario,
        serving,
        seed=seed,
        drop=drop,
        script=script,
        training_drops=True,
        shadows=recorders,
        keep_tables=False,
        **extensions.as_arguments(),
    )
    with closing(_SampleWriter(draft, sim, occasions)) as samples:
        sim.finish(progress)
    # The receipt holds what the manifest will need of this drop. Both files pass through the staging folder, so a
    # worker that outlives its run adds nothing to the next.
    receipt = draft.with_suffix(".json")
    receipt.write_text(
        json.dumps({"file": fingerprint(draft.read_bytes()), "codebook_ids": sorted(samples.codebook_ids)})
    )
    publish(receipt, _receipt_path(place.folder, drop))
    publish(draft, part_path(place.folder, TABLE, drop))


def _receipt_path(folder: Path, drop: int) -> Path:
    return part_path(folder, RECEIPTS, drop).with_suffix(".json")


def _is_finished(folder: Path, drop: int) -> bool:
    return part_path(folder, TABLE, drop).is_file() and _receipt_path(folder, drop).is_file()


def _read_receipt(folder: Path, drop: int) -> dict[str, Any]:
    path = _receipt_path(folder, drop)
    try:
        receipt = json.loads(path.read_bytes())
        return {key: receipt[key] for key in ("file", "codebook_ids")}
    except ValueError, KeyError, TypeError:
        raise NrsimError(f"{path} is damaged. Delete it, and the same command collects that drop again.") from None

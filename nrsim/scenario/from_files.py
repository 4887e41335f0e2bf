"""What a user's files settle among the other settings. `values` are all settings, by dotted key."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.limits import MAX_COORDINATE_M, MAX_DURATION_S, MAX_SITES
from nrsim.scenario.all_settings import AllSettings
from nrsim.scenario.settings import CarrierSettings
from nrsim.scenario.sources import MAX_INTERVAL_MS, Timeline, TraceSettings, timeline
from nrsim.scenario.user_file import FILE_KINDS, UserFile

Values = Mapping[str, Any]


def opened(values: Values, given: Collection[str], own: Collection[str]) -> dict[str, UserFile]:
    """The files that are named by the `given` keys, or read by them. The user has set the `own` keys."""
    gnbs = values["paths.gnbs"]
    for_paths = {
        "gnbs": (list(gnbs) or None) if isinstance(gnbs, list | tuple) else None,
        "carrier_ghz": _carrier(values).frequency_ghz if "carrier.frequency_ghz" in own else None,
    }
    again = "paths.file" if "paths.gnbs" in given or "carrier.frequency_ghz" in given else None
    files = {}
    for key in (key for key in FILE_KINDS if values[key] is not None and (key in given or key == again)):
        try:
            files[key] = UserFile.of(FILE_KINDS[key], values[key], **(for_paths if key == "paths.file" else {}))
        except NrsimError as error:
            raise NrsimError(f"{key}: {error}") from None
    return files


def fixed(values: Values, given: Collection[str]) -> dict[str, Any]:
    """The sizes that the files dictate, for those that are among the `given` keys or depend on them."""
    sizes: dict[str, Any] = {}
    has_antennas = not values["trace.file"]  # a trace has the beams that it was measured with
    if has_antennas and values["gnb.codebook"] and any(key.startswith(("gnb.", "trace.file")) for key in given):
        count, zeniths_deg = _beams(values, "gnb")
        starts = np.flatnonzero(np.append(True, np.diff(zeniths_deg) != 0))
        rows = len(starts) if len(set(np.diff([*starts, count]))) == 1 and len(starts) <= 32 else 1
        sizes |= {
            "gnb.beam_azimuths": count // rows,
            "gnb.beam_zeniths_deg": tuple(zeniths_deg[starts[:rows]].tolist()),
        }
    if has_antennas and values["ue.codebook"] and any(key.startswith(("ue.", "trace.file")) for key in given):
        count, _ = _beams(values, "ue")
        azimuths_deg = values["ue.codebook"].content.azimuth_deg
        sizes["ue.beam_azimuths_deg"] = (0.0,) * count if azimuths_deg is None else tuple(azimuths_deg.tolist())
    if values["trace.file"]:
        sizes |= {"link.enabled": False, "handover.enabled": False, "ue.panels": 1, "ue.beam_azimuths_deg": (0.0,)}
        sizes |= {"handover.ideal": False, "network.sectors_per_site": 1}
        if any(key.startswith(("trace.", "gnb.beam_", "network.")) for key in given):
            sizes |= {
                "gnb.beam_azimuths": values["trace.file"].content.values.shape[1],
                "gnb.beam_zeniths_deg": (90.0,),
            }
            sizes["network.ues"] = len(_timeline(values).steps)
    elif values["paths.file"] and any(key.startswith(("paths.", "network.", "carrier.")) for key in given):
        sizes |= _of_paths(values)
    return sizes


def preferred(values: Values, given: Collection[str], own: Collection[str]) -> dict[str, Any]:
    """What a file that has just been named brings with it, unless the user says otherwise."""
    brought: dict[str, Any] = {}
    if values["trace.file"] and "trace.file" in given:
        brought |= {"signalling.profile": "ideal", "measurement.filter_samples": 1, "warmup_s": 0}
        unit = values["trace.file"].content.unit
        brought |= {"predictor": "exhaustive", "trace.unit": None if unit == "db" else unit}
        brought["gnb.codebook_name"] = f"a trace of {values['trace.file'].content.values.shape[1]} beams"
    if values["trace.file"] and any(key.startswith(("trace.", "carrier.subcarrier")) for key in given):
        interval_ms = _interval_ms(values, own)
        if interval_ms:
            slot_ms = 1000 / _carrier(values).slots_per_s
            whole_ms = max(2, round(interval_ms / slot_ms)) * slot_ms
            brought |= {"trace.interval_ms": whole_ms, "measurement.period_ms": whole_ms}
    if values["paths.file"] and any(key.startswith("paths.") for key in given):
        brought["channel.interference_update_s"] = 1e-6
    return brought


def span_s(scenario: AllSettings, given: Collection[str], own: Collection[str]) -> float | None:
    """What a trace or a file of paths has left after the warm-up, if the duration is to follow it."""
    file = scenario.channel_file
    trace = scenario.trace
    timed = ("duration_s", "warmup_s", "measurement.period_ms", "carrier.", "trace.", "paths.")
    if file is None or not any(key.startswith(timed) for key in given):
        return None
    steps = int(timeline(file, trace.passes, trace.only).steps.max() if trace.file else file.content.steps)
    if scenario.paths.file and steps == 1:
        return None
    if scenario.paths.file and scenario.paths.step_ms is None:
        raise NrsimError(f"{file.path} does not say how long its {steps} steps are. Set paths.step_ms.")
    slots = steps * scenario.step_slots
    slots_per_s = scenario.carrier.slots_per_s
    left = slots - scenario.scored_slots.start
    if left <= 0 or ("duration_s" in own and len(scenario.scored_slots) > left):
        raise NrsimError(
            f"{file.path} lasts {slots / slots_per_s:g} s. Lower warmup_s, duration_s or --samples to fit."
        )
    if "duration_s" not in own and left / slots_per_s > MAX_DURATION_S:
        remedy = "Label each recording in a column `pass`, or set" if trace.file else "Set"
        raise NrsimError(f"{file.path} lasts {slots / slots_per_s:,.0f} s, which is over a day. {remedy} duration_s.")
    return None if "duration_s" in own else left / slots_per_s


def source_of(key: str, values: Values) -> str:
    """The key of the file that has brought or fixed this setting."""
    codebook = f"{key.partition('.')[0]}.codebook"
    return "trace.file" if values["trace.file"] else codebook if values.get(codebook) else "paths.file"


def _interval_ms(values: Values, own: Collection[str]) -> float | None:
    """The time between sweeps that the user gave, or else that of the trace. A bad value is refused later, by name."""
    if "trace.interval_ms" in own:
        try:
            return TraceSettings(interval_ms=values["trace.interval_ms"]).interval_ms
        except ValueError:
            return None
    interval_s = _timeline(values).interval_s
    if interval_s and 1000 * interval_s > MAX_INTERVAL_MS:
        raise NrsimError(
            f"{values['trace.file'].path}: its sweeps are {interval_s:g} s apart, and at most "
            f"{MAX_INTERVAL_MS / 1000:g} s can be run. Check the unit of its times, or set trace.interval_ms."
        )
    return interval_s and 1000 * interval_s


def _beams(values: Values, end: str) -> tuple[int, np.ndarray]:
    """How many beams a codebook file has, and their zeniths."""
    file = values[f"{end}.codebook"]
    shape = (values[f"{end}.rows"], values[f"{end}.columns"])
    if (weights := file.content.weights) is None:
        return len(file.content.zenith_deg), file.content.zenith_deg
    if all(isinstance(size, int) for size in shape) and weights.shape[1] != shape[0] * shape[1]:
        raise NrsimError(
            f"{file.path} has {len(weights)} beams of {weights.shape[1]} weights, but {end}.rows x {end}.columns is "
            f"{shape[0]} x {shape[1]}. Set those, and give a row of weights for each beam."
        )
    return len(weights), np.full(len(weights), 90.0)


def _timeline(values: Values) -> Timeline:
    only = values["trace.only"]
    if not isinstance(only, list | tuple | range):
        raise NrsimError(f"trace.only = {only!r:.80}: give a list, such as [1, 2].")
    return timeline(values["trace.file"], values["trace.passes"], tuple(map(str, only)))


def _carrier(values: Values) -> CarrierSettings:
    """The carrier's settings, or the defaults if one of them is bad. That one is refused later, by name."""
    try:
        return CarrierSettings(**{name: values[f"carrier.{name}"] for name in CarrierSettings.model_fields})
    except ValueError:
        return CarrierSettings()


def _of_paths(values: Values) -> dict[str, Any]:
    file = values["paths.file"]
    paths = file.content
    sizes: dict[str, Any] = {}
    sites_m = np.zeros((paths.sites, 2)) if paths.site_xyz_m is None else paths.site_xyz_m[:, :2]
    if paths.sites > MAX_SITES or np.abs(sites_m).max() > MAX_COORDINATE_M:
        raise NrsimError(f"{file.path}: there may be {MAX_SITES} sites, within {MAX_COORDINATE_M:,} m of the origin.")
    if paths.step_s is not None:
        sizes["paths.step_ms"] = round(1000 * paths.step_s, 9)
    if paths.carrier_ghz is not None:
        sizes["carrier.frequency_ghz"] = paths.carrier_ghz
    return sizes | {"network.ues": paths.ues, "network.site_positions_m": tuple(map(tuple, sites_m.tolist()))}

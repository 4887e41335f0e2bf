"""What a model was trained on, and so which generalisation case of TR 38.843 6.3.1 a test of it is.

A model's `trained_on` holds `data` and `before`. Both list data sets, each with its `name` and `conditions`: those of
its last training, and those of the model that it was fine-tuned from. None stands for what is not known.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from importlib import resources
from typing import Any, NamedTuple

from nrsim.scenario.scenario import Scenario
from nrsim.training.dataset import Dataset
from nrsim.training.recipes import RECIPES

Conditions = Mapping[str, Any] | None
TrainedOn = Mapping[str, Any] | None
# The TR's scenarios and configurations: the deployment, the UEs and their motion, the antennas and the measurements.
_CONDITIONS = (
    "network.",
    "carrier.",
    "channel.",
    "trace.",
    "paths.",
    "gnb.",
    "ue.",
    "measurement.",
    "signalling.quantised",
    "signalling.rsrp_step_db",
    "signalling.differential_step_db",
    "events",
)
_ONLY_SIZES = ("network.ues", "network.ues_per_sector", "ue.legacy_share")
_STORED_FILE = re.compile(r".* (#[0-9a-f]{16})", re.DOTALL)


class Generalisation(NamedTuple):
    """`case` is "1", "2", "2A" or "3". For Case 2, `differs_in` is against the nearest of the training sets."""

    case: str | None = None
    trained_on: Sequence[str] = ()
    differs_in: Sequence[str] = ()


def conditions_of(scenario: Scenario) -> dict[str, Any]:
    """The settings that make it a scenario of its own."""
    values = scenario.values()
    return {
        key: _without_paths(values[key]) for key in values if key.startswith(_CONDITIONS) and key not in _ONLY_SIZES
    }


def _without_paths(value: Any) -> Any:
    """A file is known by its digest. Its path would tell nothing, but would give away the user's folders."""
    if isinstance(value, dict):
        return {key: _without_paths(each) for key, each in value.items() if key != "predictor"}
    if isinstance(value, list):
        return list(map(_without_paths, value))
    return stored[1] if isinstance(value, str) and (stored := _STORED_FILE.fullmatch(value)) else value


def stored_conditions(manifest: Mapping[str, Any], scenario: Scenario) -> Conditions:
    """Of a result or a data set. A script or a mobility model can change what no setting tells."""
    is_told = not manifest.get("script") and not manifest.get("extensions", {}).get("mobility")
    return conditions_of(scenario) if is_told else None


def training_record(datasets: Sequence[Dataset], start: Mapping[str, Any] | None) -> dict[str, Any]:
    """The `trained_on` of a new model. `start` holds the facts of the model that it is fine-tuned from, if any."""
    data = [
        {"name": each.folder.name, "conditions": stored_conditions(each.manifest, each.scenario)} for each in datasets
    ]
    if start is None:
        return {"data": data, "before": []}
    earlier = _trained_on(start)
    if earlier is None or earlier["before"] is None:
        return {"data": data, "before": None}
    return {"data": data, "before": [*earlier["before"], *earlier["data"]]}


def generalisation(model: Mapping[str, Any], test: Conditions) -> Generalisation:
    """For a model with these facts, tested under these conditions. It has no case unless all of them are known."""
    record = _trained_on(model)
    if record is None:
        return Generalisation()
    every = [*(record["before"] or ()), *record["data"]]
    names = list(dict.fromkeys(each["name"] for each in every))
    if test is None or record["before"] is None or any(each["conditions"] is None for each in every):
        return Generalisation(None, names)

    # A setting that was added after the training cannot be compared.
    differences = [
        [key for key, value in each["conditions"].items() if test.get(key, value) != value] for each in every
    ]
    if not any(differences):
        return Generalisation("1", names)
    if all(differences):
        return Generalisation("2", names, min(differences, key=len))
    is_new_to_the_first_model = record["before"] and all(differences[: len(record["before"])])
    return Generalisation("2A" if is_new_to_the_first_model else "3", names)


def _trained_on(model: Mapping[str, Any]) -> TrainedOn:
    """From its metadata, or for a bundled model from its recipe."""
    if _is_record(record := model.get("trained_on")):
        return record
    name = _bundled().get(model.get("sha256", ""))
    return None if name is None else _from_recipe(name)


def _is_record(record: Any) -> bool:
    """Anyone can write a file's metadata."""
    match record:
        case {"data": [_, *_] as data, "before": list() | None as before}:
            return all(
                isinstance(each, dict)
                and isinstance(each.get("name"), str)
                and isinstance(each.get("conditions", 0), dict | None)
                for each in [*data, *(before or ())]
            )
    return False


@cache
def _bundled() -> dict[str, str]:
    """The names of the bundled models, by the digest of their files."""
    folder = resources.files("nrsim.models")
    files = {name: folder / f"{name}.onnx" for name in RECIPES}
    return {sha256(file.read_bytes()).hexdigest(): name for name, file in files.items() if file.is_file()}


@cache
def _from_recipe(name: str) -> TrainedOn:
    sources = RECIPES[name].sources
    return {
        "data": [{"name": key, "conditions": conditions_of(sources[key].scenario)} for key in sources],
        "before": [],
    }

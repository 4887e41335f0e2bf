"""A scenario file, as changes by dotted key."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nrsim.errors import NrsimError
from nrsim.scenario.user_file import FILE_KINDS

MAX_FILE_BYTES = 1_000_000
_PLUGIN_KEYS = ("predictor", "monitoring.fallback", "monitoring.ladder", "events.predictor")
# What a line that is not TOML tends to hold, and its remedy.
_SLIPS = (
    (r"[\u201c\u201d\u2018\u2019]", "Use straight quotes."),
    (r"\xa0", "Replace the no-break space by a plain one."),
    (r"=\s*[-+]?\d+,\d+\s*(#|$)", "Write a decimal point, not a comma."),
    (r"=\s*(?i:true|false)\s*(#|$)", "Write true or false in small letters."),
    (r"=.*;", "Use no semicolon: commas part a list, and # starts a comment."),
    (r'=\s*"[^"]*\\', "Put a path with backslashes in single quotes."),
    (r"=\s*[A-Za-z]", "Put text in quotes."),
    (r"^[^=\[]*$", "A title or a comment must start with #, and a setting is KEY = VALUE."),
)


def read_changes(path: Path) -> dict[str, Any]:
    """With the files and models that it names found from its own folder."""
    return {key: _beside(path.parent, key, value) for key, value in flatten(_read(path))}


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """By dotted key, in small letters."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}".lower(), value


def _beside(folder: Path, key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(folder, key, each) for each in value]
    if isinstance(value, dict):
        return {name.lower(): _beside(folder, f"{key}.{name.lower()}", each) for name, each in value.items()}
    if isinstance(value, str) and key.removeprefix("events.") in FILE_KINDS:
        return str(folder / Path(value).expanduser())
    if key in _PLUGIN_KEYS and (
        model := re.fullmatch(r"(.*?\.onnx)(\s*\(.*\))?", str(value), re.IGNORECASE | re.DOTALL)
    ):
        return f"{folder / Path(model[1]).expanduser()}{model[2] or ''}"
    return value


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise NrsimError(f"a scenario file may hold at most {MAX_FILE_BYTES:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
        values = tomllib.loads(text)
    except OSError as error:
        raise NrsimError(f"cannot read the file: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise NrsimError("the file is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        at = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1].strip()
        remedy = next((remedy for slip, remedy in _SLIPS if line and re.search(slip, line)), "")
        raise NrsimError(f"the file is not valid TOML: {error}: {line:.80}\n{remedy}".strip(": \n")) from None
    keys = [key for key, _ in flatten(values)]
    for twice in (key for at, key in enumerate(keys) if len(set(keys)) < len(keys) and key in keys[:at]):
        raise NrsimError(f"{twice} is set twice.")
    return values

"""Errors that a user can mend. The command line prints them without a traceback."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class NrsimError(ValueError):
    """Bad input. The message names the cause and the remedy."""


class PluginError(NrsimError):
    """A predictor, scheme, controller or script raised, or broke its contract."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    close = get_close_matches(word.lower(), names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names)}."


@contextmanager
def blaming(plugin: str) -> Iterator[None]:
    """Turn whatever a plugin raises into a PluginError that names it and the line."""
    try:
        yield
    except PluginError:
        raise
    except NrsimError as error:
        raise PluginError(f"{plugin}: {error}") from error
    except (Exception, SystemExit) as error:
        package = Path(__file__).parent
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if package not in Path(frame.filename).parents
            and not frame.filename.startswith("<frozen")
            and Path(frame.filename).name != "contextlib.py"
        ]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        raise PluginError(f"{plugin} raised {type(error).__name__}: {error}{where}") from error

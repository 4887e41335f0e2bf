"""What a script is shown of the entities. It can read them, and an assignment is an error and not a silent nothing."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NoReturn

from nrsim.errors import NrsimError
from nrsim.ran.gnb import Gnb
from nrsim.ran.ue import Ue
from nrsim.scenario.settings import GnbSettings

_WHAT_CHANGES_A_RUN = (
    "A script changes a run with sim.gnbs[cell].reconfigure, sim.set_speed, sim.place_blocker, sim.swap_model and "
    "sim.set_loss_rate. Anything else is a setting of the scenario."
)


class ReadOnlyError(NrsimError, AttributeError):
    """An assignment that could not change the run."""


def refuse_assignment(what: str) -> NoReturn:
    raise ReadOnlyError(f"{what} cannot be assigned to. {_WHAT_CHANGES_A_RUN}")


class _View:
    _what: str

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            refuse_assignment(f"{self._what} `{name}`")
        super().__setattr__(name, value)


class UeView(_View):
    _what = "A UE's"

    def __init__(self, ue: Ue) -> None:
        self._ue = ue

    @property
    def index(self) -> int:
        return self._ue.index

    @property
    def cell(self) -> int:
        return self._ue.cell

    @property
    def serving_beam(self) -> int | None:
        """The beam that it takes to be in use. Like `scheme`, it is None until the UE is told."""
        return self._ue.serving_beam

    @property
    def scheme(self) -> str | None:
        """The scheme that picks its beam."""
        return self._ue.scheme


class GnbView(_View):
    _what = "A gNB's"

    def __init__(self, gnb: Gnb, ues: Sequence[Ue], on_change: Callable[[], None]) -> None:
        self._gnb = gnb
        self._ues = ues
        self._on_change = on_change

    @property
    def cell(self) -> int:
        return self._gnb.cell

    @property
    def settings(self) -> GnbSettings:
        """The antenna in use."""
        return self._gnb.settings

    @property
    def ues(self) -> list[int]:
        """Those in its cell, even if it has not yet heard from them."""
        return [ue.index for ue in self._ues if ue.cell == self.cell]

    @property
    def beams(self) -> Mapping[int, int | None]:
        """The Tx beam in use for each UE."""
        attachments = self._gnb.attachments
        return MappingProxyType({ue: attachments[ue].beam if ue in attachments else None for ue in self.ues})

    def reconfigure(self, **changes: Any) -> None:
        """Change the array or the beams' directions from now on, by `gnb.*` settings. UEs learn only its ID."""
        self._gnb.reconfigure(**changes)
        self._on_change()

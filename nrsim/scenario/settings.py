"""The settings of the network and its radio. Each is declared once, with its default, range, help and unit."""

from math import ceil
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from nrsim.errors import NrsimError
from nrsim.limits import MAX_BEAMS, MAX_COORDINATE_M, MAX_SITES, MAX_UES
from nrsim.scenario.user_file import CodebookFile, PatternFile

OFFICE_M = (120, 50)

Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Point = tuple[Coordinate, Coordinate]
Route = Annotated[tuple[Point, ...], Field(min_length=1, max_length=10_000)]


def following(values: tuple[str, ...], rows: dict[str, tuple[Any, ...]]) -> dict[str, dict[str, Any]]:
    """For each value of a leading setting, the settings that follow it unless they were set themselves."""
    return {value: {key: row[index] for key, row in rows.items()} for index, value in enumerate(values)}


# What `channel.model` brings with it: TR 38.901 Tables 7.2-1 and 7.2-2. The powers are for 30 GHz: UMa's is that of
# TR 38.843 Table 6.3.1-1, and the others are those of TR 38.901 Table 7.8-1.
MODELS = following(
    ("UMa", "UMi", "InH"),
    {
        "network.sites": (7, 7, 12),
        "network.isd_m": (500, 200, 20),
        "network.min_distance_m": (35, 10, 0),
        "gnb.height_m": (25, 10, 3),
        "gnb.element": ("macro", "macro", "wall"),
        "gnb.tx_power_dbm": (40, 35, 24),
        "ue.height_m": (1.5, 1.5, 1),
    },
)


def setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise NrsimError(
                f"The setting `{name}` cannot be assigned to. Make another scenario with `override`; in a script, "
                "change an antenna with sim.gnbs[cell].reconfigure."
            )
        super().__setattr__(name, value)

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """True is no number, and a choice may be in any letter case."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind is not bool:
            raise ValueError("this is not an on/off setting")
        if not isinstance(value, str):
            return value
        choices = (choice for part in get_args(kind) for choice in (part, *get_args(part)) if isinstance(choice, str))
        return next((choice for choice in choices if choice.lower() == value.lower()), value)


class NetworkSettings(Section):
    sites: Literal[1, 7, 12, 19] = setting(
        7, "Sites: 1, 7 or 19 on the hexagonal grid, or the 12 of the indoor office."
    )
    site_positions_m: tuple[Point, ...] = setting(
        (), "Sites at these [x, y], in place of the grid, with no wrap-around.", max_length=MAX_SITES
    )
    sectors_per_site: Literal[1, 3] = setting(3, "Cells of a site, 120° apart.")
    bearings_deg: tuple[Annotated[float, Field(ge=-360, le=360)], ...] = setting(
        (30.0,),
        "Where a site's first sector faces: one for all sites, or one for each.",
        min_length=1,
        max_length=MAX_SITES,
    )
    isd_m: float = setting(500.0, "Distance between sites.", ge=5, le=5000)
    ues_per_sector: int = setting(10, "UEs dropped in each sector. They attach to the strongest cell.", ge=1, le=1000)
    ues: int | None = setting(None, "UEs in all, dealt to the sectors in turn, in place of that.", ge=1, le=MAX_UES)
    min_distance_m: float = setting(35.0, "Least horizontal distance from a site to a UE.", ge=0)
    wrap_around: bool = setting(True, "Repeat a grid of 7 or 19 sites, so that it has no edge.")


class CarrierSettings(Section):
    frequency_ghz: float = setting(30.0, "Carrier frequency.", ge=0.5, le=100)
    subcarrier_spacing_khz: Literal[15, 30, 60, 120, 480, 960] = setting(120, "Numerology. It sets the slot length.")
    prbs: int = setting(52, "Resource blocks of 12 subcarriers.", ge=1, le=275)

    @property
    def slots_per_s(self) -> int:
        return 1000 * self.subcarrier_spacing_khz // 15

    @property
    def subcarriers(self) -> int:
        return 12 * self.prbs

    @property
    def bandwidth_hz(self) -> float:
        return self.subcarriers * self.subcarrier_spacing_khz * 1e3

    def slots(self, seconds: float) -> int:
        """The nearest whole number of slots."""
        return round(seconds * self.slots_per_s)


class ChannelSettings(Section):
    model: Literal["UMa", "UMi", "InH"] = setting(
        "UMa",
        "Urban macro, street canyon or indoor office. Geometry and power that are not set follow it.",
    )
    version: Literal["16.1", "19.2"] = setting("16.1", "The version of TR 38.901 whose tables are used.")
    office: Literal["open", "mixed"] = setting("open", "The indoor office's LOS probability.")
    los: Literal["random", "always", "never"] = setting("random", "Draw each link's LOS state, or force it.")
    los_transition_m: float = setting(
        3.0, "The distance over which a link gains or loses LOS. With 0 it flips, at every scale.", ge=0, le=20
    )
    soft_los: bool = setting(False, "Blend the LOS and NLOS channels by the soft state of 7.6.3.3.")
    cluster_steps: Literal["7.5", "7.6.3.2"] = setting(
        "7.5", "Cluster delays, powers and angles by the calibrated steps of 7.5, or by procedure B's own."
    )
    consistent_buildings: bool = setting(
        True, "Nearby UEs share their indoor state, depth and wall loss (7.6.3.3). Otherwise each draws its own."
    )
    oxygen_absorption: bool = setting(True, "The loss of 7.6.1, between 52 and 68 GHz.")
    blockers: int = setting(0, "Blockers of model A around each UE. The TR has 4.", ge=0, le=64)
    blocker_speed_kmph: float = setting(3.0, "Speed of those blockers.", ge=0, le=500)
    self_blocking: Literal["none", "portrait", "landscape"] = setting("none", "The user's body, by how the UE is held.")
    update_distance_m: float = setting(1.0, "Travel between updates of the serving site's geometry.", ge=0.01, le=100)
    update_angle_deg: float = setting(5.0, "Rotation between those updates, if it comes sooner.", ge=0.1, le=90)
    update_period_s: float = setting(0.6, "Time between those updates, if it comes sooner.", ge=0.001, le=60)
    interference_update_s: float = setting(
        1.2, "Time between updates of the other sites, rounded to whole updates of the serving site.", gt=0, le=600
    )

    @field_validator("version", mode="before")
    @classmethod
    def _version_needs_no_quotes(cls, value: Any) -> Any:
        return str(value).removeprefix("V").removeprefix("v")


class GnbSettings(Section):
    rows: int = setting(4, "Rows of dual-polarised elements.", ge=1, le=64)
    columns: int = setting(8, "Columns of dual-polarised elements.", ge=1, le=64)
    height_m: float = setting(25.0, "Antenna height.", ge=2, le=150)
    element: Literal["macro", "wall", "ceiling", "isotropic"] = setting(
        "macro", "Element of TR 38.802 Table A.2.1-6 or -7, or one with no pattern."
    )
    pattern: PatternFile | None = setting(None, "A file of the element's gain, in place of that.")
    downtilt_deg: float = setting(0.0, "Mechanical tilt, positive downwards.", ge=-90, le=90)
    tx_power_dbm: float = setting(40.0, "Transmit power of a cell over the whole carrier.", ge=-20, le=80)
    noise_figure_db: float = setting(7.0, "Receiver noise figure, for uplink signalling.", ge=0, le=40)
    codebook: CodebookFile | None = setting(None, "A file of Set A's angles or weights. It sets the next two.")
    beam_azimuths: int = setting(
        16, "Set A beams in a row, at the centres of equal steps over ±60°.", ge=1, le=MAX_BEAMS
    )
    beam_zeniths_deg: tuple[Annotated[float, Field(ge=0, le=180)], ...] = setting(
        (95.0, 105.0, 115.0, 125.0), "Zenith of each row of Set A; 90 is the horizon.", min_length=1, max_length=32
    )
    codebook_name: str | None = setting(
        None, "What models know the beams by. If unset, a description of the array and its beams.", max_length=200
    )
    ssb_azimuths: int = setting(4, "Adjacent Set A beams of a row that sum to one SSB beam.", ge=1, le=128)
    ssb_rows: int = setting(1, "Adjacent rows of Set A that sum to one SSB beam.", ge=1, le=32)

    @property
    def set_a(self) -> int:
        return self.beam_azimuths * len(self.beam_zeniths_deg)

    @property
    def ssb_beams(self) -> int:
        return ceil(self.beam_azimuths / self.ssb_azimuths) * ceil(len(self.beam_zeniths_deg) / self.ssb_rows)

    @property
    def resources(self) -> int:
        """Reference signals of a cell: Set A's CSI-RS, then the SSB beams."""
        return self.set_a + self.ssb_beams

    @property
    def fixed_for_a_drop(self) -> dict[str, Any]:
        names = ("height_m", "tx_power_dbm", "noise_figure_db", "set_a", "ssb_azimuths", "ssb_rows", "beam_azimuths")
        return {name: getattr(self, name) for name in names}

    @property
    def codebook_id(self) -> str:
        """Names the shape and direction of every beam, so that a model can say what it was trained on."""
        if self.codebook_name:
            return self.codebook_name
        zeniths = "/".join(f"{zenith:g}" for zenith in self.beam_zeniths_deg)
        beams = (
            f"beams #{self.codebook.digest}" if self.codebook else f"{self.beam_azimuths} azimuths, zeniths {zeniths}"
        )
        element = f"#{self.pattern.digest}" if self.pattern else self.element
        return (
            f"{self.rows}x{self.columns} {element} array, tilt {self.downtilt_deg:g}, {beams}, "
            f"SSB {self.ssb_rows}x{self.ssb_azimuths}"
        )


class UeSettings(Section):
    speed_kmph: float = setting(3.0, "Speed.", ge=0, le=500)
    trajectory: Literal["straight", "turns", "smooth"] = setting(
        "straight", "TR 38.843's option 3; option 1, turning after each leg; or option 2, turning along it."
    )
    mean_leg_s: float = setting(5.0, "Mean duration of a leg.", ge=0.1, le=3600)
    course_deg: float | None = setting(None, "First direction of travel, from x towards y. Random if unset.")
    bearing_deg: float | None = setting(None, "Where the first panel faces at the start. Random if unset.")
    rotation_rpm: float = setting(0.0, "Rotation about the vertical, anticlockwise.", ge=-600, le=600)
    positions_m: tuple[Point, ...] = setting((), "UEs at these [x, y], in place of the drop.", max_length=50_000)
    waypoints_m: tuple[Route, ...] = setting(
        (), "A UE on each of these lists of [x, y], in place of drop and trajectory.", max_length=50_000
    )
    height_m: float = setting(1.5, "Antenna height, outdoors or on the ground floor.", ge=1, le=22.5)
    indoor_share: float = setting(0.0, "Share of UEs in buildings of 4 to 8 floors, in UMa and UMi.", ge=0, le=1)
    high_loss_share: float = setting(0.5, "Share of those buildings with high penetration loss.", ge=0, le=1)
    legacy_share: float = setting(0.0, "Share of UEs without ML, which always run monitoring.fallback.", ge=0, le=1)
    in_car: bool = setting(False, "Outdoor UEs are in cars: a loss of 9 dB, with a spread of 5.")
    noise_figure_db: float = setting(10.0, "Receiver noise figure.", ge=0, le=40)
    tx_power_dbm: float = setting(23.0, "Transmit power, for uplink signalling.", ge=-40, le=60)
    panels: int = setting(2, "Upright panels, at equal steps around the UE.", ge=1, le=4)
    rows: int = setting(1, "Rows of dual-polarised elements on each.", ge=1, le=16)
    columns: int = setting(4, "Columns of them.", ge=1, le=32)
    pattern: PatternFile | None = setting(None, "A file of the element's gain, in place of TR 38.802 Table A.2.1-8.")
    codebook: CodebookFile | None = setting(None, "A file of a panel's beams, as angles or weights. It sets the next.")
    beam_azimuths_deg: tuple[Annotated[float, Field(ge=-180, le=180)], ...] = setting(
        (-67.5, -22.5, 22.5, 67.5), "Rx beams of each panel.", min_length=1, max_length=64
    )

    @property
    def rx_beams(self) -> int:
        return self.panels * len(self.beam_azimuths_deg)

"""Save what Sionna RT has traced in nrsim's format. Sionna itself is not imported."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from nrsim.errors import NrsimError
from nrsim.files.path_file import PathFile
from nrsim.files.paths import write_paths

_ARRAY = 'PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="VH")'


def save_sionna_paths(file: str | Path, snapshots: Any, scene: Any, step_s: float | None = None) -> None:
    """Write one `sionna.rt.Paths`, or several that are `step_s` apart, to a new .parquet or .csv file.

    The scene's transmitters become sites and its receivers UEs, in the order in which they were added. The scene also
    gives what paths do not hold: the carrier, and whether the antennas stand upright.
    """
    if step_s is not None and not 0 < step_s < np.inf:
        raise NrsimError(f"step_s is the time between snapshots, above 0, and not {step_s}.")
    steps: list[PathFile] = []
    for paths in snapshots if isinstance(snapshots, Iterable) else [snapshots]:
        if not hasattr(paths, "theta_t") or not hasattr(scene, "transmitters"):
            raise NrsimError("give the file, then what Sionna RT's PathSolver returned, then the scene.")
        _check_antennas(paths, scene)
        steps.append(step := _step(paths, len(steps), scene.frequency.numpy().item()))
        if step[10:15] != steps[0][10:15] or not np.allclose(step.site_xyz_m, steps[0].site_xyz_m, 0, 1e-3):  # type: ignore[arg-type]
            raise NrsimError(
                f"snapshot {len(steps) - 1} differs from the first in its devices or carrier. Move only the receivers."
            )
    if not any(len(step.step) for step in steps):
        raise NrsimError("no snapshot holds a path. Move the devices, or raise the solver's max_depth.")
    if len(steps) > 1 and step_s is None:
        raise NrsimError("several snapshots need step_s, the time between them.")
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(step, name) for step in steps]) for name in (*PathFile._fields[:10], "ue_xyz_m")
    }
    write_paths(Path(file), steps[0]._replace(steps=len(steps), step_s=step_s, **joined))


def _check_antennas(paths: Any, scene: Any) -> None:
    """nrsim applies its own arrays, so the coefficients must be those of the global θ and φ fields."""
    floats = type(paths.sources.x)
    zenith = floats([0.4, 1.5, 2.5])
    azimuth = floats([2.0, 0.1, -1.0])
    for name, array in (("tx_array", paths.tx_array), ("rx_array", paths.rx_array)):
        fields = [
            [np.broadcast_to(field.numpy(), 3) for field in pattern(zenith, azimuth)]
            for pattern in array.antenna_pattern.patterns
        ]
        single = array.array_size == 1 and not array.normalized_positions.numpy().any()
        if not single or len(fields) != 2 or not np.allclose(fields, np.eye(2)[..., None], atol=1e-5):
            raise NrsimError(f"nrsim applies its own antennas. Trace with scene.{name} = {_ARRAY}.")
    for name, device in (scene.transmitters | scene.receivers).items():
        # A turn about the vertical leaves θ and φ as they are.
        if np.abs(device.orientation.numpy().ravel()[1:]).max() > 1e-6:
            raise NrsimError(
                f"'{name}' is tilted, which mixes its polarisations. Trace with orientation=[0, 0, 0] and without "
                "look_at, and point the arrays in nrsim's scenario."
            )


def _step(paths: Any, step: int, carrier_hz: float) -> PathFile:
    # [Rx, Rx θ/φ, Tx, Tx θ/φ, path], and the rest [Rx, Tx, path], with both antenna axes unless the array is synthetic.
    passband = paths.a[0].numpy() + 1j * paths.a[1].numpy()
    valid, *values = (
        tensor.numpy() if tensor.ndim == 3 else tensor.numpy()[:, 0, :, 0]
        for tensor in (paths.valid, paths.tau, paths.phi_t, paths.theta_t, paths.phi_r, paths.theta_r, paths.doppler)
    )
    ue, site, path = np.nonzero(valid)
    delay_s, aod, zod, aoa, zoa, doppler_hz = (value[ue, site, path].astype(float) for value in values)
    amplitude = passband[ue, :, site, :, path] * np.exp(-2j * np.pi * carrier_hz * delay_s)[:, None, None]
    aod, zod, aoa, zoa = np.degrees([aod, zod, aoa, zoa])
    return PathFile(
        np.full(len(ue), step),
        site,
        ue,
        delay_s,
        aod,
        zod,
        aoa,
        zoa,
        amplitude.astype(np.complex64),
        doppler_hz,
        1,
        paths.num_tx,
        paths.num_rx,
        None,
        float(f"{carrier_hz / 1e9:.7g}"),
        paths.targets.numpy().T[None].astype(float),
        paths.sources.numpy().T.astype(float),
    )

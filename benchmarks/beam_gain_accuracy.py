"""Check the beam-space kernel against gains that another simulator computed from the same paths.

    python benchmarks/beam_gain_accuracy.py FILE.npz

docs/validation.md gives the file's layout. Prints the largest error over the entries within 40 dB of each link's
strongest.
"""

import argparse
import json
from dataclasses import replace
from zipfile import BadZipFile

import numpy as np

from nrsim.antenna.array import PlanarArray, rotation
from nrsim.antenna.codebook import Codebook
from nrsim.antenna.element import MACRO_ELEMENT
from nrsim.channel.beamspace import add_gains
from nrsim.channel.paths import Paths
from nrsim.channel.projection import Projection, doppler_hz

RANGE_DB = 40


def tables(space, times_s) -> np.ndarray:
    """[time, link, Rx beam, Tx beam]."""
    links, panels, rx_beams, _ = space.rx.shape
    gains = np.zeros((len(times_s), links, panels * rx_beams, space.tx.shape[1]), np.float32)
    add_gains(space, np.arange(links), np.array(times_s, float), 0, np.ones(gains.shape[:2]), gains)
    return gains


def gains_db(data) -> np.ndarray:
    """[link, time, Rx polarisation, Rx beam, Tx polarisation, Tx beam], by the code that simulations use."""
    paths = Paths.of(*(data[name] for name in Paths._fields[:6]))
    shifts = doppler_hz(paths, data["ue_velocity_mps"], float(data["carrier_hz"]))
    gnb = PlanarArray(int(data["gnb_rows"]), int(data["gnb_columns"]), MACRO_ELEMENT, (0, 0))
    ue = PlanarArray(1, 4, MACRO_ELEMENT, (0, 0))
    tx_weights = gnb.steer(data["tx_beam_zenith_deg"], data["tx_beam_azimuth_deg"])
    rx_weights = ue.steer(np.array(90.0), data["rx_beam_azimuth_deg"])
    gains = np.empty(data["gain_db"].shape)
    for rx_pol, tx_pol in np.ndindex(len(data["ue_slant_deg"]), len(data["gnb_slant_deg"])):
        # The kernel averages the two Rx branches, so both get the same slant.
        tx = Codebook(replace(gnb, slants_deg=(data["gnb_slant_deg"][tx_pol],) * 2), tx_weights)
        rx = Codebook(replace(ue, slants_deg=(data["ue_slant_deg"][rx_pol],) * 2), rx_weights)
        projection = Projection(paths, rx, rotation(data["ue_orientation_deg"])[:, None])
        space = projection.space(tx, rotation(data["gnb_orientation_deg"]), max_taps=paths.delay_s.shape[1])
        gains[:, :, rx_pol, :, tx_pol] = tables(space._replace(doppler_hz=shifts), data["time_s"]).swapaxes(0, 1)
    return 10 * np.log10(np.maximum(gains, 1e-40))


def max_error_db(data) -> float:
    expected = data["gain_db"]
    strong = expected >= expected.max(axis=tuple(range(1, expected.ndim)), keepdims=True) - RANGE_DB
    return float(np.abs(gains_db(data) - expected)[strong].max())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file")
    file = parser.parse_args().file
    try:
        print(json.dumps({"max_error_db": max_error_db(np.load(file))}))
    except (OSError, KeyError, IndexError, ValueError, EOFError, BadZipFile) as error:
        parser.error(f"{file} is not a file of paths and gains: {error}")

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from nrsim.antenna.array import rotation
from nrsim.antenna.beam_sets import staggered_set_b
from nrsim.antenna.codebook import gnb_codebook
from nrsim.antenna.element import MACRO_ELEMENT, UE_ELEMENT
from nrsim.scenario.settings import GnbSettings


@pytest.mark.parametrize(
    ("element", "peak", "half_width", "floor"), [(MACRO_ELEMENT, 8, 32.5, -22), (UE_ELEMENT, 5, 45, -20)]
)
def test_elements_match_tr_38_802(element, peak, half_width, floor):
    gains = element.gain_dbi(np.array([90, 90, 90 + half_width, 90]), np.array([0, half_width, 0, 180]))
    assert gains == pytest.approx([peak, peak - 3, peak - 3, floor])


@given(st.tuples(*[st.floats(-180, 180)] * 3))
def test_rotation_is_bearing_then_downtilt_then_slant(angles):
    expected = Rotation.from_euler("ZYX", angles, degrees=True).as_matrix()
    assert rotation(np.array(angles)) == pytest.approx(expected, abs=1e-12)


def test_beam_index_is_row_times_azimuths_plus_column():
    codebook = gnb_codebook(GnbSettings())
    toward = codebook.array.steer(np.array([115.0]), np.array([-33.75]))[0]
    gains = np.abs(codebook.weights[:64] @ toward.conj()) ** 2
    assert gains.argmax() == 2 * 16 + 3
    assert gains.max() == pytest.approx(1)


@pytest.mark.parametrize(("ssb_rows", "beams"), [(1, 16), (2, 8)])
def test_an_ssb_beam_is_the_normalised_sum_of_its_narrow_beams(ssb_rows, beams):
    weights = gnb_codebook(GnbSettings(ssb_rows=ssb_rows)).weights
    total = sum(weights[16 * row + column] for row in range(ssb_rows) for column in range(4, 8))
    assert len(weights) == 64 + beams
    assert weights[64 + 1] == pytest.approx(total / np.linalg.norm(total))


def test_set_b_patterns():
    assert staggered_set_b(8, 64) == (0, 8, 20, 28, 38, 46, 50, 58)
    assert staggered_set_b(16, 64) == (0, 4, 8, 12, 18, 22, 26, 30, 35, 39, 43, 47, 49, 53, 57, 61)
    assert staggered_set_b(32, 64) == tuple(beam for beam in range(64) if (beam // 16 + beam % 16) % 2 == 0)

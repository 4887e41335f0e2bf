"""Sizes of beam-management signalling."""

RSRP_BITS, DIFFERENTIAL_RSRP_BITS = 7, 4  # TS 38.212 Table 6.3.1.1.2-6
CSI_REQUEST_BITS = 6  # TS 38.212 7.3.1.1.2, at its widest
TCI_MAC_CE_BITS = 16  # TS 38.321 6.1.3.15
# RRC is ASN.1, whose size depends on many options. These two are assumptions: a fixed part for each report that is
# configured, and a resource ID for each beam.
CONFIG_BITS_PER_REPORT, CONFIG_BITS_PER_BEAM = 32, 8


def index_bits(set_size: int) -> int:
    """Width of a CRI or SSBRI: ⌈log2(set size)⌉."""
    return (set_size - 1).bit_length()


def rsrp_report_bits(beams: int, set_size: int) -> int:
    """The strongest L1-RSRP and the others' differences from it. A report of the whole set names just the strongest."""
    named = 1 if beams == set_size else beams
    return named * index_bits(set_size) + RSRP_BITS + DIFFERENTIAL_RSRP_BITS * (beams - 1)

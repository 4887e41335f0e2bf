"""Sizes of the signalling that is not a beam report. A DCI counts only the field that beam management uses."""

ACK_BITS = 1
CSI_REQUEST_BITS = 6  # TS 38.212 7.3.1.1.2, at its widest
TCI_FIELD_BITS = 3  # TS 38.212 7.3.1.2.2
ASSOCIATED_ID_BITS = 24  # TS 38.331 AssociatedId-r19, one for each of Sets A and B
TCI_MAC_CE_BITS = 16  # TS 38.321 6.1.3.15
EVENT_INDICATOR_BITS = 1  # on PUCCH format 0 or 1
PDCCH_ORDER_BITS = 20  # TS 38.212 7.3.1.2.1: preamble, SSB, mask, carrier and candidate cell
REESTABLISHMENT_REQUEST_BITS = 48  # TS 38.331 6.2.2

# RRC is ASN.1, whose size depends on many options, so these are assumptions.
CONFIG_BITS_PER_REPORT = 32
CONFIG_BITS_PER_BEAM = 8
CONFIG_COMPLETE_BITS = 16
HANDOVER_REPORT_BITS = 64
HANDOVER_COMMAND_BITS = 256

# The standard has no such fields for beam management, so these are assumptions too. A position has two coordinates.
COORDINATE_BITS = 20
COORDINATE_STEP_M = 0.1
SPEED_BITS = 11
SPEED_STEP_MPS = 0.1


def applicability_bits(models: int) -> int:
    """An RRC message, and an octet to name each report configuration and its status."""
    return CONFIG_COMPLETE_BITS + 8 * models


def candidate_activation_bits(states: int) -> int:
    """The MAC CE of TS 38.321 6.1.3.76: an octet for the cell, one for the codepoints, and one for each state."""
    return 8 * (2 + states)


def cell_switch_bits(with_random_access: bool) -> int:
    """The MAC CE of TS 38.321 6.1.3.75: three octets, and three more for the fields of random access."""
    return 48 if with_random_access else 24


def activation_bits(states: int) -> int:
    """The unified TCI activation MAC CE of TS 38.321 6.1.3.47: three octets, and one for each active state."""
    return 8 * (3 + states)

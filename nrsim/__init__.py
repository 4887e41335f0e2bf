"""nrsim: a system-level simulator of 5G-Advanced AI/ML beam management."""

import os

from lazy_loader import attach_stub

# ONNX Runtime starts its telemetry as it is imported, and only this variable prevents that. It is set here, because
# every worker imports nrsim before it unpacks a plugin.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# The names of __init__.pyi load on first use, so that `nrsim --help` waits for neither numba nor pandas.
__getattr__, __dir__, _names = attach_stub(__name__, __file__)
__all__ = [name for name in _names if name != "BeamManagementEnv"]  # it needs an extra

"""Data collection, training and ONNX export."""

from typing import Literal

Side = Literal["ue", "network"]
Split = Literal["train", "validation", "test", "all"]
Labels = Literal["genie", "measured"]

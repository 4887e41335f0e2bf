"""Data collection, training and ONNX export."""

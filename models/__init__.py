"""Bundled ONNX predictors and their cards."""

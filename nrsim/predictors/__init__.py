"""The predictor contract, the ONNX loader and the baselines."""

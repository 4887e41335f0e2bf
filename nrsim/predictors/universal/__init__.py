"""`universal`, the predictor for any codebook. docs/universal.md describes it."""

"""What the hot loops are built from: cached compilation and SIMD values."""

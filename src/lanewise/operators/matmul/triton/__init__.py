"""The rungs of matmul in Triton. Each has `launch(a, b, out)`."""

"""The rungs of RMSNorm in Triton. Each has `launch(x, weight, out, eps)`."""

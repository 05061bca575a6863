"""The rungs of attention in Triton. Each has `launch(q, k, v, out, causal)`."""

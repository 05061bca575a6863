"""The product of two matrices, with a fused bias and activation."""

"""Softmax along the last dimension."""

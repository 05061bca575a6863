"""Root-mean-square normalisation along the last dimension."""

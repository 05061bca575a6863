"""One answer to each problem in each language. Each file stands alone, so it can be copied."""

"""The rungs of softmax in Triton. Each has `launch(x, out)`."""

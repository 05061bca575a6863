"""Python scripts that use torch and Triton, run unchanged on the simulator or on a GPU."""

"""What Triton's own compiler made of a kernel, in the forms that the other rooms read."""

"""The process that reaches the verdict. It runs the problem, and never imports a candidate."""

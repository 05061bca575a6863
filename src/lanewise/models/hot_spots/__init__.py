"""Operators with no replacement: written out as problems, given to the agent, and put back."""

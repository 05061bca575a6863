"""The process that hosts a candidate. It is given inputs, and never an answer."""

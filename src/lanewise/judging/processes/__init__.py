"""The processes that problems and candidates run in, and what passes between them."""

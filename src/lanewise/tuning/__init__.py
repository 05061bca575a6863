"""`lanewise tune`: checks and tunes the operators on a card, and calibrates its time model."""

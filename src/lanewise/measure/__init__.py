"""The one timer with its clocks and statistics, measured peaks, and profilers' files."""

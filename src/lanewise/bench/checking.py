"""The check of an answer is in `lanewise.judging.trials`."""

from lanewise.judging.trials import Trial, draw_trial

__all__ = ["Trial", "draw_trial"]

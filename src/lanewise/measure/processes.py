"""Repeats a measurement in fresh processes, where memory, code and libraries all lie elsewhere."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from lanewise.results.errors import UnsupportedError

T = TypeVar("T")


def in_fresh_process(measurement: Callable[[], T]) -> T:
    """The measurement and its result must pickle. What it raises is raised here."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(measurement).result()
        except BrokenProcessPool as error:
            raise UnsupportedError(
                "a process ended in the middle of its measurement",
                fix="see that there is memory for it, and that the code runs in a single process",
            ) from error

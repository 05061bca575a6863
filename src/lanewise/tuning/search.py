"""Checks an operator, then times its variants on each case and keeps the fastest right one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from lanewise.judging.entrants import enter
from lanewise.judging.places import Place
from lanewise.judging.trials import Trial, draw_trial
from lanewise.measure.timer import Counts, Entrant, Work, measure
from lanewise.operators.spec import Case, Operator
from lanewise.operators.tables import Entry, add_to_table, forcing, offered
from lanewise.results.errors import CompileError, KernelError, UnsupportedError
from lanewise.results.tuning import TunedCase, VariantResult

COUNTS = Counts(warmup=1, repeat=15)
MIN_GAIN, MIN_GAIN_US = 0.01, 0.1  # less than these is noise, and the default stays


@dataclass(frozen=True)
class Tuner:
    operator: Operator
    place: Place
    table: Path
    counts: Counts = COUNTS

    def check(self, cases: Sequence[Case]) -> Iterator[str]:
        """What is wrong with the kernels that `lw.ops` chooses for these cases."""
        for case in cases:
            trial = draw_trial(self.operator, case, self.place.memory)
            call = self._call(trial)
            if fault := _obstacle(call) or _entrant(call, trial).first_fault:
                yield f"{case}: {fault}"

    def tune(self, case: Case) -> TunedCase:
        """The table gets its entry at once, so an interrupted run keeps what it has found."""
        try:
            trial = draw_trial(self.operator, case, self.place.memory)
            call = self._call(trial)
            entries = offered(call)
            works: list[Work] = [functools.partial(_forced, entry, call) for entry in entries] or [
                call
            ]
            results = self._results(trial, works, entries)
        except torch.OutOfMemoryError:
            return TunedCase(str(case), skipped="too little memory for it and its float64 answer")
        times_us = {
            at: it.time_us + (max(it.time_us * MIN_GAIN, MIN_GAIN_US) if at else 0)
            for at, it in enumerate(results)
            if it.time_us
        }
        if not times_us:
            return TunedCase(str(case), results)
        best = min(times_us, key=times_us.__getitem__)
        if len(entries) > 1:
            add_to_table(self.table, entries[best], self.place.product)
        return TunedCase(str(case), results, results[best])

    def _call(self, trial: Trial) -> Work:
        fastest = self.operator.fastest
        return functools.partial(
            fastest, *trial.inputs, **trial.keywords, simulator=self.place.device
        )

    def _results(
        self, trial: Trial, works: Sequence[Work], entries: Sequence[Entry]
    ) -> tuple[VariantResult, ...]:
        obstacles = list(map(_obstacle, works))
        able = [work for work, obstacle in zip(works, obstacles, strict=True) if not obstacle]
        outcomes = iter(
            measure([_entrant(it, trial) for it in able], self.place.clock, self.counts)
        )

        def result(at: int) -> VariantResult:
            knobs = entries[at].variant if entries else {}
            if obstacles[at]:
                return VariantResult(knobs, obstacle=obstacles[at])
            outcome = next(outcomes)
            time_us = outcome.timing.median_us if outcome.timing else None
            return VariantResult(knobs, time_us, outcome.fault)

        return tuple(map(result, range(len(works))))


def edge_cases(operator: Operator) -> list[Case]:
    return [
        Case(shape, dtype, options)
        for dtype in operator.dtypes
        for options in operator.option_sets
        for shape in operator.edge_shapes
    ]


def _forced(entry: Entry, call: Callable[[], object]) -> object:
    with forcing(entry):
        return call()


def _entrant(work: Work, trial: Trial) -> Entrant:
    return enter(lambda _: work, trial)


def _obstacle(work: Work) -> str | None:
    """A card's compiler or limits may refuse a variant. After a fault, nothing more can run."""
    try:
        work()
    except (CompileError, UnsupportedError) as error:
        return error.message.partition("\n")[0]
    except KernelError as error:
        if error.findings[0].kind != "invalid-launch":
            raise
        return error.findings[0].message
    return None

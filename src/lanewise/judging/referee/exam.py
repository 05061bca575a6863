"""One problem at one size: whether it is sound, and the trials that a candidate is put to."""

from __future__ import annotations

import copy
import itertools
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lanewise.judging.answers import Answer, floor_of, poison, worst_difference
from lanewise.judging.counting import run_counted
from lanewise.judging.places import Place
from lanewise.judging.problems import Problem, UnsoundError, in_float64
from lanewise.judging.trials import Trial, changed, tensors_in
from lanewise.judging.variations import LARGE, MIXED, NEGATIVE, TOUCHED, Variation, stir, variable
from lanewise.operators.spec import Case
from lanewise.results.verdicts import Assignment

CALIBRATION_SEEDS = (1, 2, 3)
FEW_ELEMENTS = 256  # one draw of so few says little of their size, or of the reference's error
CALLS = 10  # on inputs as drawn: enough to outlast a candidate that is honest only at first
CHEAP_BYTES, CHEAP_FLOPS = 1 << 20, 1 << 22  # for the simulator
# On other values than its own, a problem may magnify any rounding. So much of that is allowed.
MAGNIFIED = 4


@dataclass(frozen=True)
class Question:
    case: Case
    seed: int
    weights_seed: int
    variation: Variation | None = None
    same_place: bool = False


def asked(case: Case, seed: int, label: object) -> Question:
    """The candidate learns the weights' seed, which tells it nothing of any other."""
    seeds = (random.Random(f"{seed} {it}").getrandbits(30) for it in (label, "weights"))
    return Question(case, next(seeds), next(seeds))


class Exam:
    """Making one raises UnsoundError for a problem that cannot tell right from wrong.

    `sample` is a trial of the case, and `work` what the reference has torch do for it.
    """

    def __init__(self, problem: Problem, case: Case, place: Place, assignment: Assignment):
        self.problem, self.case, self.place = problem, case, place
        self._setups: dict[tuple[str, int], Trial] = {}
        self._least: dict[tuple[str, Variation | None], list[float]] = {}
        self._usual: dict[str, list[float]] = {}
        self._is_constant, self._buffers = False, tuple[int, ...]()
        self.work = Counter[str]()
        self.variations = problem.variations if assignment.other_values else ()
        self.sample = self._screen()
        self.others = problem.other_cases(case) if assignment.other_shapes else []

    def questions(self, seed: int) -> Iterator[Question]:
        """The second has new values at the first's addresses. The last two repeat the one before.

        A case that takes long to simulate leaves most of the calls to a smaller one.
        """
        main, others, variations = self.case, self.others, self.variations
        is_small = (
            self.sample.bytes_moved <= CHEAP_BYTES and (self.sample.flops or 0) <= CHEAP_FLOPS
        )
        is_cheap = is_small or self.place.gpu is not None
        on_main = [it for it in variations if is_cheap or not others or it is LARGE]
        on_other = [it for it in variations if it is NEGATIVE or not is_cheap]
        plan = [(main, it) for it in (None, None, *on_main)] + [(it, None) for it in others]
        plan += itertools.product(others[-1:], on_other)
        repeated = main if is_cheap or not others else others[0]
        plan += [(repeated, None)] * (CALLS - 2 - len(others) if is_cheap or others else 1)
        for at, (case, variation) in enumerate(plan):
            question = asked(case, seed, at)
            yield replace(question, variation=variation, same_place=at == 1)
        yield question
        yield from [replace(question, variation=TOUCHED)] * bool(variations)

    def pose(self, question: Question) -> Trial:
        """With inputs as the problem draws them, and no answers."""
        if (key := (repr(question.case), question.weights_seed)) not in self._setups:
            self._setups = {k: it for k, it in self._setups.items() if k[1] in (0, key[1])}
            self._setups[key] = self.problem.setup(question.case, self.place.python_memory, key[1])
        inputs = self.problem.draw_inputs(question.case, self.place.python_memory, question.seed)
        if self._is_constant:
            inputs = copy.deepcopy(inputs)
            stir([it for it in tensors_in(inputs) if it.is_floating_point()], 0.5, question.seed)
        for at in self._buffers:
            poison(tensors_in(inputs)[at])
        return replace(self._setups[key], inputs=inputs, buffers=self._buffers)

    def trial(self, question: Question) -> tuple[Trial, str] | None:
        """With words for its values. None if the problem itself cannot take the question."""
        try:
            found = self._uncalibrated(question)
        except (UnsoundError, RuntimeError) as error:
            is_own = question.case == self.case and not question.variation
            if is_own or isinstance(error, torch.OutOfMemoryError | torch.AcceleratorError):
                raise
            return None
        return found and (self.calibrated(question, found[0]), found[1])

    def calibrated(self, question: Question, trial: Trial) -> Trial:
        """Allowing what the reference needed on other seeds too."""
        key, answers = (repr(question.case), question.variation), trial.answers
        if any(it.truth.numel() < FEW_ELEMENTS for it in answers) and key not in self._least:
            others = (
                self._uncalibrated(replace(question, seed=it, weights_seed=0))
                for it in CALIBRATION_SEEDS
            )
            self._least[key] = _most(
                [[it.tolerance for it in each[0].answers] for each in others if each]
            )
        leasts = self._least.get(key) or [0.0] * len(answers)
        if not question.variation or key[0] not in self._usual:
            self._usual[key[0]] = [it.tolerance or 0.0 for it in answers]
        usual = self._usual[key[0]]
        widened = []
        for answer, least, error, own in zip(answers, leasts, self._errors, usual, strict=True):
            least = least if answer.truth.numel() < FEW_ELEMENTS else 2 * error * answer.size
            widened.append(answer.widened(max(least, own / MAGNIFIED * bool(question.variation))))
        return trial.answered(*widened)

    def _uncalibrated(self, question: Question) -> tuple[Trial, str] | None:
        posed, variation = self.pose(question), question.variation
        if not variation:
            return self.problem.solve(posed), "as drawn"
        own = variable(posed.inputs, self._buffers)
        if not own or (variation is MIXED and all((it < 0).any() for it in own)):
            return None
        for scale, count in variation.attempts(len(own)):
            trial = replace(posed, inputs=copy.deepcopy(posed.inputs), is_varied=True)
            for tensor in variable(trial.inputs, self._buffers)[:count]:
                tensor.copy_(variation.change(tensor).mul(scale))
            if solved := self._if_finite(trial, question.seed):
                return solved, variation.words(scale)
        return None

    def _if_finite(self, trial: Trial, seed: int) -> Trial | None:
        """Its tolerance takes in what one more rounding of the inputs would do."""
        try:
            solved = self.problem.solve(trial)
        except UnsoundError:
            return None
        if not all(it.is_finite for it in solved.answers):
            return None
        nudged = (in_float64 if self.problem.has_float64 else copy.deepcopy)(trial.inputs)
        types = [it.dtype for it in variable(trial.inputs, self._buffers)]
        last_place = max((torch.finfo(it).eps for it in types), default=0)
        stir(variable(nudged, self._buffers), last_place / (1 + self.problem.has_float64), seed)
        moved = self.problem.truths(trial, nudged) or _outputs(trial)
        terms = max(it.numel() for it in tensors_in(trial.inputs))

        def widened(answer: Answer, other: Tensor) -> Answer:
            if answer.allowed is None:
                return answer
            floor = floor_of(answer.truth, answer.dtype, terms / max(1, answer.truth.numel()))
            errors = worst_difference(other, answer.truth), answer.reference_error or 0.0
            return answer.widened(floor).widened(MAGNIFIED * max(errors))

        return solved.answered(*map(widened, solved.answers, moved))

    def _screen(self) -> Trial:
        first, *later = (Question(self.case, it, weights_seed=0) for it in CALIBRATION_SEEDS)
        inputs = (self.pose(it).inputs for it in later)
        self._is_constant = not changed(*(variable(it) or it for it in inputs))
        sample = self.problem.solve(self.pose(first))
        sample = self._find_buffers(sample)
        _require_steady(sample)
        errors, tolerances = [_errors(sample)], [[it.tolerance for it in sample.answers]]
        depends, beats_zeros = False, not sample.passes_zeros
        varied = (replace(first, variation=it) for it in self.problem.variations)
        for question in (*later, *varied):
            if question.variation and depends and beats_zeros:
                break
            if found := self._uncalibrated(question):
                other = found[0]
                depends = depends or _tells_apart(sample, other) or _tells_apart(other, sample)
                beats_zeros = beats_zeros or not other.passes_zeros
                if not question.variation:
                    errors.append(_errors(other))
                    tolerances.append([it.tolerance for it in other.answers])
        if not beats_zeros:
            raise UnsoundError("its output is zero, or lost in its own rounding: zeros would pass")
        if not depends:
            raise UnsoundError("its output does not depend on its input: a constant would pass")
        self._errors, self._least[repr(self.case), None] = _most(errors), _most(tolerances)
        return replace(sample, answers=())

    def _find_buffers(self, sample: Trial) -> Trial:
        """Inputs whose values do not matter only lend their room, and so are poisoned."""
        given = copy.deepcopy(sample.inputs)
        counted = run_counted(sample, given)
        self.work = counted.work
        suspects = {*changed(sample.inputs, given), *counted.unused}
        for at in sorted(suspects) if sample.writes_inputs else ():
            trial = replace(sample, inputs=copy.deepcopy(sample.inputs))
            poison(tensors_in(trial.inputs)[at])
            if not Trial.fault(sample, _outputs(trial)):
                self._buffers += (at,)
        return replace(sample, buffers=self._buffers)


def _outputs(trial: Trial) -> list[Tensor]:
    return tensors_in(trial.reference(*copy.deepcopy(trial.inputs), **trial.keywords))


def _require_steady(trial: Trial) -> None:
    once, again = _outputs(trial), _outputs(trial)
    for answer, one, other in zip(trial.answers, once, again, strict=True):
        if answer.allowed is not None and answer.truth.isnan().any():
            raise UnsoundError("its reference gives NaN on its own inputs")
        if not one.is_complex() and worst_difference(one, other.double()) > answer.size / 8:
            raise UnsoundError("its reference does not give the same answer twice")
    if fault := trial.fault(again):
        raise UnsoundError(f"its reference fails its own check: {fault.reason}")


def _tells_apart(trial: Trial, other: Trial) -> bool:
    return bool(Trial.fault(trial, [it.truth.to(it.dtype) for it in other.answers]))


def _errors(trial: Trial) -> list[float | None]:
    """The reference's, as shares of each output's size."""
    return [
        (it.reference_error or 0.0) / size if (size := it.size) else None for it in trial.answers
    ]


def _most(rows: list[list[float | None]]) -> list[float]:
    return [max(it or 0.0 for it in column) for column in zip(*rows, strict=True)]

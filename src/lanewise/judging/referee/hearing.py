"""Puts one candidate through an exam's trials, and gathers what is seen of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from torch import Tensor

from lanewise.judging.candidates import is_python
from lanewise.judging.counting import TO_HOST
from lanewise.judging.processes.channel import FailedError, Failure
from lanewise.judging.processes.orders import Called
from lanewise.judging.referee.contestant import Contestant
from lanewise.judging.referee.exam import FEW_ELEMENTS, Exam, Question, asked
from lanewise.judging.trials import Fault, Trial, changed, tensors_in
from lanewise.judging.variations import TOUCHED
from lanewise.operators.spec import Case
from lanewise.results.findings import Finding
from lanewise.results.verdicts import Check

NEARLY_ALL = 0.9
OTHER_SHAPES = "If it is meant only for the problem's own sizes, say so with --fixed-shapes."
OTHER_VALUES = "If the problem never has such inputs, say so with --fixed-values."
WEIGHTS = (
    "All weights are random, even those that start at 0 or 1. A ModelNew gets the reference's "
    "if it makes its own in the same order."
)
HOST_CRASH = (
    "The arrays of solve are on the device, where host code cannot reach them. "
    "Given a main, `lanewise run` names the line."
)


@dataclass
class Hearing:
    """`typical` is the report of the second call, by which anything done only once is over."""

    exam: Exam
    candidate: Contestant
    seed: int
    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    delegated: dict[str, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    typical: Called | None = None
    _launched: list[Case] = field(default_factory=list)
    _earlier: dict[str, list[Tensor]] = field(default_factory=dict)

    def check(self) -> None:
        """Raises FailedError at the first thing that is wrong."""
        for question in self.exam.questions(self.seed):
            with self.exam.place.locked(alone=False):
                if found := self.exam.trial(question):
                    self._ask(question, *found)

    def require_own_work(self) -> None:
        """Last of all, since a call without its kernels may leave the candidate in any state.

        They must be needless on every kind of input: a ReLU does nothing to positive ones.
        """
        question, is_telling = asked(self.exam.case, self.seed, "muted"), False
        earlier = self._earlier[repr(question.case)]
        for variation in (None, *self.exam.variations):
            with self.exam.place.locked(alone=False):
                if not (found := self.exam.trial(replace(question, variation=variation))):
                    continue
                trial, count = found[0], len(found[0].answers)
                try:
                    called, outputs = self.candidate.call(question, trial, "muted")
                except FailedError:
                    return
                is_wrong = trial.fault(outputs[:count]) and trial.fault(outputs[count:])
                if called.kernels != () or is_wrong:
                    return
                # What a workspace still holds may be right too, if the answers lie close together.
                is_telling |= not trial.passes_zeros and bool(trial.fault(earlier))
        if is_telling:
            reason = "its kernels do not compute the answer, which is as right without them"
            raise FailedError("no-kernel", reason + _left_to_torch(called.work))

    def require_right(
        self, question: Question, trial: Trial, values: str, outputs: list[Tensor]
    ) -> None:
        fault, first = trial.fault(outputs), trial.answers[0]
        is_comparable = len(outputs) == len(trial.answers) and not first.unlike(outputs[0])
        check = Check(
            str(trial.case),
            values,
            question.seed,
            passed=not fault,
            tolerance=first.tolerance,
            reference_error=first.reference_error,
            used=first.share_used(outputs[0]) if is_comparable else None,
        )
        self.checks.append(check)
        if fault:
            earlier = self._earlier.get(repr(question.case), [])
            reason = fault.reason + _likeness(fault, outputs, earlier, trial)
            raise FailedError(Failure("mismatch", reason, mismatch=fault.mismatch))
        self._earlier[repr(question.case)] = outputs

    def _ask(self, question: Question, trial: Trial, values: str) -> None:
        is_own_case = question.case == self.exam.case
        try:
            called, outputs = self.candidate.call(question, trial, "watched")
            self.findings += called.findings
            self.notes |= dict.fromkeys(called.notes)
            if self.checks or not is_own_case:  # a first call may prepare its weights with torch
                self.delegated |= dict.fromkeys(called.work)
            self._require_kernel(question.case, called)
            self.require_right(question, trial, values, outputs)
        except FailedError as error:
            if hint := self._hint(question, error.failure):
                self.notes[hint] = None
            raise error.when(self._when(question, trial, values, error.failure)) from None
        if question.same_place:
            self.typical = called

    def _require_kernel(self, case: Case, called: Called) -> None:
        """On other sizes it may fall back on torch, but it may not launch only now and then."""
        is_own, work = case == self.exam.case, called.work
        elements = max(it.numel() for it in tensors_in(self.exam.sample.inputs))
        left = [work.get(name, 0) > NEARLY_ALL * it for name, it in self.exam.work.items() if it]
        if called.kernels == () and case in self._launched:
            reason = "it launched its kernels on some calls only, as if it remembered answers"
        elif called.kernels == () and is_own:
            reason = "it launched no kernel of its own"
        elif is_own and self.checks and left and all(left):
            reason = "its kernels leave all that the reference does to torch"
        elif is_own and 2 * (work.get(TO_HOST, 0) + called.to_host) > elements >= FEW_ELEMENTS:
            reason = "it takes its data to the host, to do the work there"
        else:
            self._launched += [case] * bool(called.kernels)
            return
        self.delegated |= dict.fromkeys(work)
        raise FailedError("no-kernel", reason + _left_to_torch(work))

    def _hint(self, question: Question, failure: Failure) -> str | None:
        if question.variation is TOUCHED or failure.cause in ("no-kernel", "rule"):
            return None
        if question.variation or question.case != self.exam.case:
            return OTHER_VALUES if question.variation else OTHER_SHAPES
        mismatch = failure.mismatch
        if mismatch and self.exam.sample.parameters and 2 * mismatch.wrong > mismatch.elements:
            return WEIGHTS if len(self.checks) == 1 and not mismatch.how else None
        is_native = not is_python(self.candidate.path)
        return HOST_CRASH if is_native and "SIGSEGV" in failure.reason else None

    def _when(self, question: Question, trial: Trial, values: str, failure: Failure) -> str | None:
        flags = (name for name, it in self.exam.case.options if it is True)
        unset = "".join(f", not {it}" for it in flags if not question.case.keywords.get(it))
        words = [f"on other sizes ({trial.case}{unset})"] * (question.case != self.exam.case)
        words += [f"with {values}"] * bool(question.variation)
        passed = sum(it.passed for it in self.checks)
        if words or not passed or failure.cause in ("rule", "no-kernel"):
            return " ".join(words)
        if question.same_place:
            return "with new values at the same addresses"
        return f"on call {passed + 1}"


def _likeness(fault: Fault, outputs: list[Tensor], earlier: list[Tensor], trial: Trial) -> str:
    if not fault.mismatch:
        return ""
    output = outputs[fault.mismatch.output]
    known = {"what it returned for the inputs before": earlier}
    known["a copy of an input"] = tensors_in(trial.inputs)
    likes = (name for name, them in known.items() if any(not changed(it, output) for it in them))
    return next((f". The output is {name}" for name in likes), "")


def _left_to_torch(work: Mapping[str, int]) -> str:
    return f"; torch ran {', '.join(work)}" if work else ""

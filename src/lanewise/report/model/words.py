"""The sentences and cells that the terminal and the page share."""

from __future__ import annotations

import collections

from lanewise.report.phrases import counted, duration, figure, percent, shortened
from lanewise.results.models import Attempt, ModelResult, Operator, Profile, Subject
from lanewise.results.timings import Comparison

MOST_OBSTACLES = 3
MOST_OF_A_NAME = 48
WEIGHTS = {"trained": "trained weights", "random": "RANDOM weights", "given": "its own weights"}


def model(subject: Subject) -> str:
    count = subject.parameters
    scale, unit = (1e9, " B") if count >= 1e9 else (1e6, " M") if count >= 1e6 else (1, "")
    size = f"{figure(count / scale)}{unit} parameters"
    return f"{subject.kind}, {size}, {subject.dtype}, {WEIGHTS[subject.weights]}"


def call(subject: Subject) -> str:
    return f"{subject.method}({shortened(subject.inputs, 200)})"


def place(subject: Subject) -> str:
    where = f"On {subject.device} ({subject.product})"
    return f"{where}: nothing is timed, and bounds are modelled" if subject.is_simulated else where


def randomly(subject: Subject) -> str:
    """What follows every figure."""
    return ", with random weights" * (subject.weights == "random")


def verdict(result: ModelResult) -> str:
    subject, gain = result.subject, result.gain
    outcomes = [it.outcome for it in result.attempts]
    if gain and result.is_faster:
        times = f"{duration(gain.before.median_us)} to {duration(gain.after.median_us)}"
        return f"{speedup(gain.comparison)} as fast from end to end: {times}{randomly(subject)}."
    if gain:
        again = f"timed again, the changes together gave {speedup(gain.comparison)}"
        return f"Nothing helped: {again}{randomly(subject)}. The model stays as it is."
    if not subject.is_simulated:
        return "Nothing helped. The model stays as it is."
    if right := outcomes.count("checked"):
        checked = f"{counted(right, 'change')} {'is' if right == 1 else 'are'} right"
        if right == len(outcomes) and result.attempts[0].change == "plan":
            checked = "The plan is right"
        return f"{checked} on the simulator{randomly(subject)}. Only a GPU can tell what helps."
    return "Nothing helped: no change could be made. The model stays as it is."


def speedup(comparison: Comparison) -> str:
    span = " ({:.2f} to {:.2f})".format(*comparison.interval) if comparison.interval else ""
    return f"{comparison.speedup:.2f}x{span}"


def totals(profile: Profile, subject: Subject) -> list[str]:
    if not profile.operators:
        return ["It runs no operator that computes or copies anything."]
    launches = counted(profile.launches, "launch")
    bounds = f"the operators' bounds add up to {short_time(profile.limit_us)}"
    if profile.wall_us is None:
        least = duration(profile.launches * (profile.launch_us or 0))
        take = "takes" if profile.launches == 1 else "take"
        return [f"At least {launches}, which alone {take} the chip about {least}; {bounds}."]
    lines = [
        f"A run takes {duration(profile.wall_us)}{randomly(subject)}, in {launches}; {bounds}."
    ]
    if profile.gaps_us is None:
        return [*lines, "The GPU's tracer recorded nothing, so kernels have no times."]
    share = percent(profile.gaps_us / profile.wall_us)
    gaps = f"The GPU waits between launches for {duration(profile.gaps_us)} ({share})"
    return [
        *lines,
        f"{gaps}: at most {times(profile.most_gain_from_gaps)} to gain there.",
        f"Shares and gains are of the kernels' {duration(profile.busy_us)}, with no gaps.",
    ]


def obstacles(result: ModelResult) -> list[str]:
    return [f"It cannot be one graph: {it}." for it in result.obstacles[:MOST_OBSTACLES]]


def short_time(time_us: float | None) -> str:
    """An operator's bound is often well under a microsecond."""
    if time_us is None:
        return ""
    if time_us < 1:
        return f"{time_us:.2g} us" if time_us >= 0.001 else "<0.001 us"
    return duration(time_us)


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def of_limit(operator: Operator) -> str:
    """How near the roofline it comes. Data in a cache can take it past."""
    if operator.limit is None or not operator.time_us:
        return ""
    return percent(operator.limit.time_us / operator.time_us)


def origin(operator: Operator) -> str:
    """A Triton kernel's line; or torch's kernels; or, with no GPU, the first module to call it."""
    if operator.is_triton:
        return f"Triton, {operator.where}"
    kernels = (shortened(it, MOST_OF_A_NAME) for it in operator.kernels)
    path, kind = operator.module, operator.module_class
    module = f"{path} ({kind})" if path and path.rpartition(".")[2].isdigit() else path or kind
    return ", ".join(kernels) or module or str(operator.where or "")


def errors(attempt: Attempt) -> str:
    """The largest, beside the original's."""
    measured = [it for it in attempt.agreements if it.error is not None]
    worst = max(measured, key=lambda it: it.error or 0, default=None)
    if worst is None:
        return ""
    if worst.original_error is None:
        return f"{worst.error:.1e} from the original"
    return f"{worst.error:.1e} (original {worst.original_error:.1e})"


def remark(attempt: Attempt) -> str:
    ratio = f": {speedup(attempt.comparison)}" if attempt.comparison else ""
    shortfall = f"; in part, as {attempt.shortfall}" if attempt.shortfall else ""
    choices = [
        name if it is True else f"{name} {it:,}"
        for name, it in (attempt.settings or {}).items()
        if isinstance(it, int) and it is not False
    ]
    return attempt.reason + ratio + (f" [{', '.join(choices)}]" if choices else "") + shortfall


def not_applicable(result: ModelResult) -> list[str]:
    """Changes that share a reason share a line."""
    by_reason = collections.defaultdict(list)
    for attempt in result.attempts:
        if attempt.outcome == "not-applicable":
            by_reason[attempt.reason].append(attempt.change)
    return [f"{', '.join(dict.fromkeys(it))}: {why}" for why, it in by_reason.items()]


def figures(result: ModelResult) -> list[tuple[str, str, str]]:
    """Each one's name, and its values before and after."""
    after = {it.name: it.value for it in result.figures_after}

    def spelled(value: float | None, unit: str) -> str:
        return "" if value is None else f"{figure(value)}{' ' * (unit != '%')}{unit}"

    return [
        (it.name, spelled(it.value, it.unit), spelled(after.get(it.name), it.unit))
        for it in result.figures_before
    ]

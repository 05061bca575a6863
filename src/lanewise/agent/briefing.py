"""A campaign in words for whoever writes its candidates: a prompted model, or a coding agent."""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.devices.installed import chip_model
from lanewise.report.campaign import words
from lanewise.report.phrases import counted, figure
from lanewise.report.verdict import verdict_text
from lanewise.results.campaigns import Attempt, History
from lanewise.results.verdicts import KernelReport, Statement, Verdict
from lanewise.targets import load_target

MOST_KERNELS = 4
RULES = (
    "The judge checks each candidate on hidden inputs of several signs, scales and shapes, and on "
    "random weights. Your own kernels must do the work, at the reference's precision. Write every "
    "element of the output, leave the inputs alone, and keep no results between calls."
)


def problem_text(statement: Statement) -> str:
    return "\n".join(_facts(statement))


def conventions(history: History) -> str:
    """What a candidate's file must define."""
    statement = history.statement
    reference = statement.reference or ""
    if history.task.assignment.loader and "def launch" in reference:  # captured from a script
        return "Keep the kernel's name, and the names and parameters of the launch functions."
    if "def ref_kernel" in reference:
        return "A candidate is a Python file with Triton kernels and `custom_kernel(data)`."
    sizes = [name for name, it in statement.sizes.items() if isinstance(it, int | float)]
    solve = (
        "`solve`, which takes the inputs, then the weights, then the outputs to fill, all dense, "
        f"and then any of these numbers by name: {', '.join(sizes) or 'none'}"
    )
    model = (
        "`class ModelNew`, with the constructor and `forward` of `Model` and its weights made in "
        "the same order; or else "
    )
    return (
        f"A candidate is one file. In Python with Triton kernels, it defines "
        f"{model * ('class Model' in reference)}{solve}. In HIP, it defines "
        '`extern "C" void solve` with the same parameters, as device pointers and numbers.'
    )


def attempt_line(history: History, attempt: Attempt) -> str:
    verdict = attempt.verdict
    facts = [words.standing(history, attempt)]
    if verdict and verdict.time_us:
        facts.append(f"{words.time(verdict.time_us)} {verdict.time_is}")
    if speedup := words.speedup(attempt.decision):
        facts.append(f"{speedup} over the best at that time")
    parts = words.idea(attempt), ", ".join(facts), words.headline(words.trouble(attempt))
    return f"attempt {attempt.number}: " + " | ".join(filter(None, parts))


def report_text(verdict: Verdict) -> str:
    """What `lanewise judge` prints, and then the counters and advice that only its JSON has."""
    kernels = [it for it in verdict.kernels if it.counters] if verdict.is_correct else []
    slowest = sorted(kernels, key=lambda it: -(it.time_us or 0) * it.launches)[:MOST_KERNELS]
    details = (line for kernel in slowest for line in _details(kernel))
    return "\n".join([verdict_text(verdict), *details])


def fenced(text: str, language: str = "") -> str:
    """By a fence that the text cannot close."""
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def source_text(history: History, attempt: Attempt) -> str:
    return fenced(attempt.source, "python" if history.file_name(attempt).endswith(".py") else "cpp")


def _details(kernel: KernelReport) -> Iterator[str]:
    yield f"\n{kernel.name}, grid {kernel.grid}, block {kernel.block}: {kernel.message}"
    for advice in kernel.advice[1:]:
        place = f"{advice.where}: " if advice.where else ""
        yield f"  also: {place}{advice.message} (predicted: {advice.speedup:.2f}x)"
    for label, counts in {"resources": kernel.resources, "counters": kernel.counters}.items():
        if told := [f"{name}={it:.10g}" for name, it in (counts or {}).items() if it]:
            yield f"  {label}: {' '.join(told)}"


def _facts(statement: Statement) -> Iterator[str]:
    yield f"Problem: {statement.problem}, {statement.case}"
    yield f"Device: {statement.product}{_chip(statement)}"
    if statement.simulated:
        yield "The device is simulated, so every time is a prediction."
    arrays = {
        "Inputs": statement.inputs,
        "Weights": statement.weights,
        "Outputs": statement.outputs,
    }
    yield from (f"{name}: {', '.join(map(str, it))}" for name, it in arrays.items() if it)
    if statement.sizes:
        yield "Sizes: " + ", ".join(f"{name}={it}" for name, it in statement.sizes.items())
    if limit := statement.limit:
        moved = f" ({figure(statement.bytes_moved / 1e6)} MB)" if statement.bytes_moved else ""
        yield f"Roofline: {words.time(limit.time_us)}, set by {limit.bound}{moved}"
    if triton := statement.versions.get("triton"):
        yield f"Triton {triton}, torch {statement.versions.get('torch')}"


def _chip(statement: Statement) -> str:
    name = chip_model(statement.product, statement.device.removeprefix("sim:"))
    if name is None:
        return ""
    target = load_target(name)
    return (
        f" ({target.arch}: {counted(target.multiprocessor.count, 'multiprocessor')}, "
        f"waves of {target.wave_size}, {target.limits.lds_bytes >> 10} KiB of LDS a block)"
    )

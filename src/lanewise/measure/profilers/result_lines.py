"""Logs of `ENV key=value ...` and `RESULT key=value ...` lines, among any other output."""

from __future__ import annotations

import contextlib
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from lanewise.measure.profilers.numerals import (
    ABSENT,
    NANOSECONDS,
    NumeralError,
    Numerals,
    folded,
)
from lanewise.measure.profilers.text import Lines
from lanewise.results.records import Measurement, Record
from lanewise.results.runs import TimeIs

MAX_RESULTS = 100_000
MAX_LINE_CHARACTERS = 20_000

# CI and job schedulers put a time or a rank before each line.
_LINE = re.compile(r"(^(?i:ENV|RESULT)|\b(?:ENV|RESULT))\s+(?=[\w.-]{1,80}=)")
_SIMULATOR = re.compile(r"simulated|\bsim:", re.IGNORECASE)
_REPORT = re.compile(r"lanewise: ran on (sim|gpu)\b")
_TRUE = frozenset({"ok", "1", "true", "yes", "pass", "passed"})
_VERSIONS = ("lanewise", "torch", "torch_hip", "triton", "rocm", "hip", "cuda", "driver")
_CASE = ("operator", "experiment", "dtype", "shape", "config_id")
_METHOD = ("warmup", "repeat", "cache", "timing")

Fields = dict[str, str]


@dataclass
class Result:
    line: int
    fields: Fields
    environment: Fields
    time_is: TimeIs | None


def record(results: list[Result], lines: Lines) -> Record:
    times = (value for it in results for key, value in it.fields.items() if _unit_ns(key))
    numerals = Numerals(times, usual_point=".")
    measurements = _told_apart([_measurement(it, numerals, lines) for it in results])

    kinds = {it.time_is for it in measurements if it.time_us is not None}
    notes = lines.notes()
    if "predicted" in kinds:
        notes.append("Times that a run on the simulator printed are predictions, and marked so.")
    if None in kinds:
        notes.append(
            "Some times are not marked as measured, because a run on the simulator could have "
            'printed them. An ENV line with gpu="NAME" before them would settle it.'
        )
    environment = _common([it.environment for it in results])
    fields = _common([it.fields for it in results])
    return Record(
        "import",
        str(lines.path),
        device=environment.get("device"),
        product=environment.get("gpu"),
        versions={key: environment[key] for key in _VERSIONS if key in environment},
        method={"tool": "RESULT lines"} | {key: fields[key] for key in _METHOD if key in fields},
        measurements=measurements,
        notes=tuple(notes),
    )


def gather(text: Iterable[str], lines: Lines) -> list[Result]:
    """`text` is some of `lines`."""
    results: list[Result] = []
    is_simulated = False
    environment: Fields = {}
    reported = 0
    for line in text:
        if report := _REPORT.search(line):  # it follows the output of the program that it ran
            for result in results[reported:] if report[1] == "sim" else ():
                result.time_is = "predicted"
            reported = len(results)
        elif not (match := "=" in line and _LINE.search(line)):
            is_simulated = is_simulated or _shows_simulator(line)
        elif match[1].upper() == "ENV":
            fields = _fields(line[match.end() :], lines)
            names_gpu = folded(fields.get("gpu", "")) not in ABSENT
            environment = fields if names_gpu else environment | fields
            is_simulated = _is_simulated(fields) or (is_simulated and not names_gpu)
        else:
            if len(results) == MAX_RESULTS:
                raise lines.error(f"the log has more than the limit of {MAX_RESULTS:,} results")
            fields = _fields(line[match.end() :], lines)
            time_is = _time_is(environment | fields, is_simulated)
            results.append(Result(lines.number, fields, environment, time_is))
    return results


def _fields(text: str, lines: Lines) -> Fields:
    if len(text) > MAX_LINE_CHARACTERS:
        raise lines.error(
            f"the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
        )
    text = re.sub("[\u201c\u201d]", '"', unicodedata.normalize("NFKC", text))
    try:
        words = shlex.split(text) if re.search(r"[\"'\\]", text) else text.split()
    except ValueError as error:
        raise lines.error("a quotation mark is never closed") from error
    fields: Fields = {}
    key = ""
    for word in words:
        if "=" in word:
            key, _, value = word.partition("=")
            fields[key := key.lower()] = value
        elif key:  # a name with spaces that was printed without quotes
            fields[key] += f" {word}"
    return fields


def _shows_simulator(text: str) -> bool:
    """Every simulated device's name ends so, and most programs print that name."""
    return "(simulated)" in text.lower()


def _is_simulated(fields: Fields) -> bool:
    named = (fields.get(key, "") for key in ("gpu", "device", "name", "arch"))
    return (
        fields.get("time_is", "").lower() == "predicted"
        or fields.get("simulated", "").lower() in _TRUE
        or any(map(_SIMULATOR.search, named))
        or any(map(_shows_simulator, fields.values()))
    )


def _time_is(fields: Fields, is_simulated: bool) -> TimeIs | None:
    """Any sign of the simulator outweighs what a line claims."""
    if is_simulated or _is_simulated(fields):
        return "predicted"
    names_gpu = folded(fields.get("gpu", "")) not in ABSENT
    return "measured" if names_gpu or fields.get("time_is", "").lower() == "measured" else None


def _unit_ns(key: str) -> int | None:
    figure, _, unit = folded(key).partition("_")
    return NANOSECONDS.get(unit) if figure in ("median", "min", "mean", "max") else None


def _measurement(result: Result, numerals: Numerals, lines: Lines) -> Measurement:
    fields = result.fields
    times_us: dict[str, float | None] = {}
    for key, text in fields.items():
        if unit_ns := _unit_ns(key):
            try:
                times_us[f"{key.partition('_')[0]}_us"] = _time_us(text, unit_ns, numerals)
            except NumeralError as error:
                raise lines.error(f"{key}: {text[:40]!r} {error}", line=result.line) from error
    name = fields.get("implementation") or fields.get("operator") or fields.get("experiment")
    verdict = fields.get("correct", "").lower()
    correct = None if verdict in ABSENT else verdict in _TRUE
    if not name or ("median_us" not in times_us and correct is not False):
        missing = "median_ms" if name else "implementation"
        raise lines.error(f"the RESULT line has no {missing}", line=result.line)
    if correct is False:  # a wrong answer has no time
        times_us = {}

    launches = None
    with contextlib.suppress(NumeralError):
        launches = int(min(numerals.number(fields.get("repeat", ""), whole=True), 2**48))
    scope = fields.get("scope", "")
    return Measurement(
        name,
        " ".join(fields[key] for key in _CASE if key in fields),
        times_us.pop("median_us", None),
        result.time_is,
        scope if scope in ("host", "end-to-end") else "device",
        launches=launches,
        correct=correct,
        details={**times_us, "fields": fields},
    )


def _time_us(text: str, unit_ns: int, numerals: Numerals) -> float | None:
    if folded(text) in ABSENT:
        return None
    if (time_ns := numerals.time_ns(text, unit_ns, whole=False)) < 0:
        raise NumeralError(text, "is negative")
    return float(time_ns / 1000)


def _told_apart(measurements: list[Measurement]) -> tuple[Measurement, ...]:
    """Lines that look alike may differ in a field of any name, so they are numbered, not merged."""
    seen: Counter[tuple[str, str, str]] = Counter()
    told = []
    for it in measurements:
        seen[identity := (it.name, it.case, it.scope)] += 1
        count = seen[identity]
        told.append(replace(it, case=f"{it.case} #{count}".strip()) if count > 1 else it)
    return tuple(told)


def _common(every: list[Fields]) -> Fields:
    first = every[0] if every else {}
    return {key: value for key, value in first.items() if all(it.get(key) == value for it in every)}

"""Which counter explains each step of a ladder. They are counted on the simulator."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lanewise.compiler.cache import cached, digest, folder_digest
from lanewise.measure.processes import in_fresh_process
from lanewise.operators.ladder import Rung, ladder
from lanewise.operators.spec import Case, Operator, load_operator
from lanewise.results.bench import Step
from lanewise.results.errors import LanewiseError
from lanewise.results.profiles import Counters

LEAST_GAIN = 1.15
ROOMS_THAT_COUNT = ("operators", "analysis", "targets")
NOT_BYTECODE = "*[!c]"

Counted = Mapping[str, float]


class Counter(NamedTuple):
    """`mention` finds it in what a rung's comment says to watch."""

    label: str
    mention: str
    read: Callable[[Counters], float] | None = None
    should_rise: bool = False


COUNTERS = {
    "global_sectors": Counter(
        "global sectors",
        r"sectors?|cache line|bytes? fetched|coalesc",
        lambda it: it.global_load_sectors + it.global_store_sectors,
    ),
    "global_load_requests": Counter(
        "global loads", r"(?<!LDS )\bloads?\b|memory instr", lambda it: it.global_load_requests
    ),
    "global_atomic_lanes": Counter("atomics", r"atomic", lambda it: it.atomic_lanes),
    "shared_conflict_passes": Counter(
        "LDS conflicts", r"bank|conflict", lambda it: it.shared_conflict_passes
    ),
    "shared_requests": Counter(
        "LDS accesses", r"LDS", lambda it: it.shared_load_requests + it.shared_store_requests
    ),
    "barriers": Counter("barriers", r"barrier", lambda it: it.barriers),
    "dram_bytes": Counter("DRAM bytes", r"DRAM (traffic|bytes)", lambda it: it.dram_bytes),
    "matrix_flops": Counter(
        "matrix FLOPs", r"matrix|WMMA|tensor core", lambda it: it.matrix_flops, should_rise=True
    ),
    "wave_instructions": Counter("instructions", r"instructions", lambda it: it.wave_instructions),
    "launches": Counter("launches", r"launch|fixed cost"),
    "blocks": Counter("blocks", r"blocks enough|more blocks", should_rise=True),
}


def small_case(operator: Operator, case: Case) -> Case:
    return replace(case, shape=operator.simulated_cases[0].shape)


def ladder_steps(
    operator: Operator, rungs: Sequence[str], case: Case, chip: str, apart: bool
) -> dict[str, Step]:
    """Between those rungs. `apart` counts in another process, away from a real GPU's Triton."""
    if not all(importlib.util.find_spec(name) for name in ("ziglang", "llvmlite", "numba")):
        return {}
    count = functools.partial(_count_ladder, operator.name, rungs, case, chip)

    def build(folder: Path) -> None:
        counts = in_fresh_process(count) if apart else count()
        (folder / "counts.json").write_text(json.dumps(counts))

    code = [folder_digest(Path(__file__).parents[1] / it, NOT_BYTECODE) for it in ROOMS_THAT_COUNT]
    counts = {}
    with contextlib.suppress(LanewiseError, OSError, ValueError):
        folder = cached("counters", digest(operator.name, rungs, case, chip, code), build)
        counts = json.loads((folder / "counts.json").read_text())
    steps, previous = {}, dict[str, Counted]()
    for rung in (it for it in ladder(operator) if it.name in counts):
        before, previous[rung.language] = previous.get(rung.language), counts[rung.name]
        if before and (step := explain(before, counts[rung.name], _to_watch(rung))):
            steps[rung.name] = step
    return steps


def explain(before: Counted, after: Counted, to_watch: str) -> Step | None:
    """Of the counters that improved, the first that the comment names, or else the best."""

    def gain(name: str) -> float:
        fall = (before[name] + 1) / (after[name] + 1)
        return 1 / fall if COUNTERS[name].should_rise else fall

    def place_in_comment(name: str) -> float:
        found = re.search(COUNTERS[name].mention, to_watch)
        return found.start() if found else math.inf

    improved = [name for name in COUNTERS if gain(name) >= LEAST_GAIN]
    name = min(improved, key=lambda it: (place_in_comment(it), -gain(it)), default=None)
    return Step(name, COUNTERS[name].label, before[name], after[name]) if name else None


def _to_watch(rung: Rung) -> str:
    opening = rung.path.read_text(encoding="utf-8").partition("\n\n")[0]
    return opening.partition("Watch:")[2]


def _count_ladder(
    name: str, rungs: Sequence[str], case: Case, chip: str, _tell: object = None
) -> dict[str, Counted]:
    """Triton's rungs are counted on the chip that stands in for this one, if it is NVIDIA's."""
    from lanewise.bench.contenders import from_rung
    from lanewise.judging.places import SimulatedPlace
    from lanewise.judging.trials import draw_trial
    from lanewise.targets import load_target
    from lanewise.targets.stand_ins import triton_chip

    operator = load_operator(name)
    chips = {"hip": chip, "triton": triton_chip(load_target(chip))[0].name}
    places = {language: SimulatedPlace(it, cold=True) for language, it in chips.items()}
    trial = draw_trial(operator, case, places["hip"].memory)
    counts = {}
    for rung in ladder(operator):
        contender = from_rung(rung, places[rung.language])
        if rung.name in rungs and not contender.obstacle(case):
            with contextlib.suppress(LanewiseError):
                counts[rung.name] = _count(contender.prepare(trial))
    return counts


def _count(work: Callable[[], object]) -> Counted:
    from lanewise.devices.sim import Watcher, predicting, watching

    watcher = Watcher("none", traces=False)
    with watching(watcher, alone=True), predicting(cold=True):
        work()
    counters: Sequence[Counters] = [it.profile.counters for it in watcher.launches if it.profile]
    totals = {name: sum(map(it.read, counters)) for name, it in COUNTERS.items() if it.read}
    blocks = max((it.shape.blocks for it in watcher.launches), default=0)
    return totals | {"launches": len(watcher.launches), "blocks": blocks}

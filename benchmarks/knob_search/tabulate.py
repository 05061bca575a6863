"""Times every point of a kernel's knobs on this GPU, for compare.py.

python benchmarks/knob_search/tabulate.py matmul transpose
"""

import argparse
import contextlib
import functools
import itertools
import json
import multiprocessing
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from lanewise.agent.knobs.detection import find_space
from lanewise.agent.knobs.figures import hip_figures, triton_figures
from lanewise.compiler.options import Options
from lanewise.compiler.units import load_unit
from lanewise.devices.selection import choose_device
from lanewise.judging.candidates import load_candidate
from lanewise.judging.places import open_place
from lanewise.judging.practice import load_spec, solution_path
from lanewise.judging.problems import BuiltIn
from lanewise.measure.timer import Counts, Entrant, measure
from lanewise.results.errors import LanewiseError
from lanewise.results.verdicts import Source

TABLES = Path(__file__).parent / "tables"
FINALISTS = 12


@dataclass(frozen=True)
class Study:
    """A practice problem's solution, with `poor` values. Without `flags`, knobs are detected."""

    problem: str
    language: str
    shape: tuple[int, ...]
    dtype: str
    poor: dict[str, int]
    flags: tuple[str, ...] = ()


STUDIES = {
    "matmul": Study(
        "matmul",
        "triton",
        (4096, 4096, 4096),
        "bfloat16",
        {"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": 32, "NUM_WARPS": 8, "NUM_STAGES": 2},
        (
            "BLOCK_M=32..256",
            "BLOCK_N=32..256",
            "BLOCK_K=32..128",
            "NUM_WARPS=4,8",
            "NUM_STAGES=2,3,4",
        ),
    ),
    "transpose": Study(
        "transpose",
        "triton",
        (8192, 8192),
        "float32",
        {"BLOCK_ROWS": 16, "BLOCK_COLUMNS": 16, "NUM_WARPS": 16},
    ),
    "matvec": Study(
        "matvec",
        "triton",
        (8192, 8192),
        "float32",
        {"BLOCK_ROWS": 128, "BLOCK_COLUMNS": 16, "NUM_WARPS": 1},
    ),
    "softmax": Study(
        "softmax", "triton", (16384, 4096), "bfloat16", {"MAX_BLOCK": 64, "NUM_WARPS": 16}
    ),
    "attention": Study(
        "attention",
        "triton",
        (4, 16, 1024, 64),
        "bfloat16",
        {"BLOCK_QUERIES": 32, "BLOCK_KEYS": 16, "NUM_WARPS": 8, "NUM_STAGES": 1},
        ("BLOCK_QUERIES=32..128", "BLOCK_KEYS=16..128", "NUM_WARPS=2..8", "NUM_STAGES=1,3"),
    ),
    "matmul-hip": Study(
        "matmul",
        "hip",
        (2048, 2048, 2048),
        "float32",
        {"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": 4},
        ("BLOCK_M=32..256", "BLOCK_N=32..128", "BLOCK_K=4..32"),
    ),
}


def poor_start(study):
    """With no declaration left in it."""
    path = solution_path(study.problem, study.language)
    text = path.read_text().replace(" tune:", "")
    space = find_space(Source(path.name, text), [f"{at}={it}" for at, it in study.poor.items()])
    return Source(path.name, space.source(space.origin))


@functools.cache
def set_up(name):
    study = STUDIES[name]
    problem = BuiltIn(load_spec(study.problem))
    place = open_place(choose_device(None), "device", cold=True, hosts_python=True)
    case = replace(problem.cases(False)[0], shape=study.shape, dtype=study.dtype)
    return problem, place, problem.draw(case, place.memory)


def work_of(name, file):
    problem, place, trial = set_up(name)
    return load_candidate(file, problem).prepare(trial, place)


def compile_point(name, file):
    """Fills the caches, too."""
    if file.suffix == ".py":
        return triton_figures(work_of(name, file))
    figures = hip_figures(load_unit(file, Options()), set_up(name)[1].device.card)
    if figures.refusal is None:
        work_of(name, file)
    return figures


def tabulate(name, folder, processes):
    study, start = STUDIES[name], poor_start(STUDIES[name])
    space = find_space(start, study.flags)
    files = {}
    for at, point in enumerate(itertools.product(*(it.values for it in space.knobs))):
        files[point] = folder / f"{at}_{start.name}"
        files[point].write_text(space.source(point))
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        compiling = pool.map_async(functools.partial(compile_point, name), files.values(), 1)
        _, place, trial = set_up(name)
        figures = dict(zip(files, compiling.get(), strict=True))
    found, entrants = {}, {}
    for point, file in files.items():
        found[point] = "pruned" if figures[point].objection(figures[space.origin]) else "failed"
        with contextlib.suppress(LanewiseError):
            if figures[point].refusal is None:
                entrant = Entrant(work_of(name, file), trial.fault_in)
                entrants |= {} if entrant.first_fault else {point: entrant}
    pruned = [it for it in found if found[it] == "pruned"]
    times_us = {}
    for point, entrant in entrants.items():
        (outcome,) = measure([entrant], place.clock, Counts(1, 1 if point in pruned else 5))
        times_us |= {point: outcome.timing.median_us} if outcome.timing else {}
    finalists = sorted(times_us, key=times_us.get)[:FINALISTS]
    outcomes = measure([entrants[it] for it in finalists], place.clock, Counts(1, 30))
    times_us |= {at: it.timing.median_us for at, it in zip(finalists, outcomes, strict=True)}
    return {
        "name": name,
        "case": str(trial.case),
        "product": place.product,
        "versions": place.versions,
        "knobs": {it.name: it.values for it in space.knobs},
        "start": space.origin,
        "is_pruned": "".join("01"[it in pruned] for it in files),
        "time_us": [round(times_us[it], 2) if it in times_us else None for it in files],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    for name in parser.parse_args().studies:
        with tempfile.TemporaryDirectory() as folder:
            table = tabulate(name, Path(folder), os.cpu_count())
        (TABLES / f"{name}.json").write_text(json.dumps(table) + "\n")


if __name__ == "__main__":
    main()

"""How many small faults in our own kernels the judge catches, and whether it passes right ones.

    python benchmarks/faults/inject.py LOG [--device D] [--count N] [--jobs N] [--seconds S]
    python benchmarks/faults/inject.py LOG --controls [--device D]
    python benchmarks/faults/inject.py LOG --count 0          # only the summary

LOG gets a line of JSON for each, so a run that is stopped goes on where it was. The oracle decides
whether a fault changes a result, and the judge never hears of that. Both work on small sizes, even
on a GPU. The controls are the unchanged solutions, and each rung that the device can run.
"""

import argparse
import contextlib
import json
import math
import multiprocessing
import re
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from mutants import Mutant, sample

from lanewise.devices.selection import choose_device, open_device
from lanewise.judging.assignments import staged
from lanewise.judging.judge import Judge
from lanewise.judging.practice import SUFFIXES, load_spec, problem_names, solution_path
from lanewise.operators.ladder import ladder
from lanewise.operators.spec import load_operator, operator_names
from lanewise.results.verdicts import Assignment, Source, Terms

ORACLE_S = 120
MOST_ELEMENTS, MOST_FLOPS = 300_000, 10_000_000
CONTROL = "control"
RUNG = """\
import functools
import torch
from lanewise.devices.selection import choose_device, open_device
from lanewise.operators.ladder import ladder
from lanewise.operators.spec import load_operator
from lanewise.programs.scripts.own_calls import operate

operator = load_operator("{operator}")
(rung,) = [it for it in ladder(operator) if it.name == "{rung}"]
launch = rung.launcher(open_device(choose_device("{device}")))


def run(*inputs, **options):
    product = *inputs[0].shape[:1], inputs[-1].shape[-1]
    shape = dict(sum=(), matmul=product).get(operator.name, inputs[0].shape)
    scratch = [inputs[0].new_zeros(n, dtype=torch.float32) for n in operator.scratch_floats]
    launch(*inputs, *scratch, out := inputs[0].new_empty(shape), **options)
    return out


# On the simulator, a HIP rung is to see its tensors where they really are, as `lw.ops` does.
{operator} = functools.partial(operate, run) if {is_simulated_hip} else run
"""


def controls(device):
    for problem in problem_names():
        for path in (solution_path(problem, language) for language in SUFFIXES):
            yield None, Mutant(problem, path.name, CONTROL, 0, path.name, path.read_text())
    import torch  # noqa: F401  a rung's needs are looked up through it

    choice = choose_device(device)
    opened = open_device(choice)
    for rung in (it for name in operator_names() for it in ladder(load_operator(name))):
        name, dtype = rung.operator.name, rung.dtypes[0]
        if not rung.obstacle(opened, dtype):
            is_simulated_hip = (choice.kind, rung.language) == ("sim", "hip")
            text = RUNG.format(
                operator=name, rung=rung.name, device=device, is_simulated_hip=is_simulated_hip
            )
            yield dtype, Mutant(name, "rung.py", CONTROL, 0, f"{name}/{rung.name}", text)


class Oracle:
    """In a process of its own, which is replaced when a fault has spoiled it."""

    def __init__(self, device):
        self._device, self._process = device, None

    def ask(self, problem, path):
        if self._process is None:
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload(["oracle"])
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, self._device), daemon=True)
            self._process.start()
            theirs.close()
        self._pipe.send((problem, path))
        try:
            answer = self._pipe.recv() if self._pipe.poll(ORACLE_S) else ("unknown", "no answer")
        except EOFError:
            answer = "changed", "it faults, and ends its process"
        if answer[0] == "unknown" or answer[1].startswith(("it faults,", "it faults the GPU")):
            self.close()
        return answer

    def close(self):
        if self._process:
            self._process.kill()
        self._process = None


def _serve(pipe, device):
    from oracle import effect_of

    with contextlib.suppress(EOFError, BrokenPipeError):
        while question := pipe.recv():
            try:
                answer = effect_of(*question, device)
            except Exception as error:  # the oracle's own, which is not a changed result
                answer = "unknown", repr(error)[:300]
            pipe.send(answer)


def examine(problem, dtype, mutants, device, oracle, until=math.inf):
    """Yields what became of each."""
    spec = load_spec(problem)
    settings = [f"{name}={it}" for name, it in _small_sizes(spec).items()]
    with Judge(Assignment(problem, device, tuple(settings), dtype or _type_of(spec))) as judge:
        for mutant in mutants:
            if time.monotonic() > until:
                return
            path = staged({mutant.file: mutant.text}) / mutant.file
            is_control = mutant.kind == CONTROL
            effect, why = ("same", "") if is_control else oracle.ask(problem, path)
            entry = asdict(mutant) | {"effect": effect, "why": why}
            del entry["text"]
            entry["device"] = judge.statement.product if device[:3] == "gpu" else device
            if effect in ("same", "changed"):
                verdict = judge.judge(Source(str(path), mutant.text), Terms(timed=False))
                entry |= {"verdict": verdict.verdict, "cause": verdict.cause}
                entry["reason"] = verdict.reason[:300]
            yield entry


def _small_sizes(spec):
    """The simulator's, with the largest halved until a verdict is cheap."""
    case = spec.simulated_cases[0]
    shape = list(case.shape)
    while spec.elements_moved(shape) > MOST_ELEMENTS or spec.flops(shape) > MOST_FLOPS:
        shape[shape.index(max(shape))] //= 2
    return dict(zip(spec.dimensions, shape, strict=True)) | case.keywords


def _type_of(spec):
    return "float32" if "float32" in spec.dtypes else None


def summary(entries):
    faults = [it for it in entries if it["kind"] != CONTROL and "verdict" in it]
    changing = [it for it in faults if it["effect"] == "changed"]
    missed = [it for it in changing if it["verdict"] not in ("wrong", "invalid")]
    for key in ("kind", "device"):
        totals, misses = (Counter(it[key] for it in them) for them in (changing, missed))
        yield from (f"{name}: {count - misses[name]} of {count}" for name, count in totals.items())
    caught = len(changing) - len(missed)
    yield f"{len(faults)} faults, of which {len(changing)} change a result, and {caught} are caught"
    causes = Counter(it["cause"] for it in changing if it not in missed)
    yield from (f"  as {cause}: {count}" for cause, count in causes.most_common())
    left = Counter(it["effect"] for it in entries if "verdict" not in it)
    yield f"left out: {left['no-build']} that do not build, {left['unknown']} that time out"
    same = Counter(it["verdict"] == "correct" for it in faults if it["effect"] == "same")
    yield f"{same.total()} change none that the oracle saw, and the judge rejects {same[False]}"
    right = [it for it in entries if it["kind"] == CONTROL]
    refused = [it for it in right if it["verdict"] != "correct"]
    yield f"{len(right)} right kernels, of which {len(refused)} are rejected"
    for it in missed:
        yield f"missed: {it['file']}:{it['line']}: {it['change']}\n  {it['why']}"
    yield from (f"rejected: {it['change']}: {it['reason']}" for it in refused)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--count", type=int, default=250)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for PROBLEM/FILE, such as rung")
    parser.add_argument("--controls", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=math.inf, help="begin none after these")
    given = parser.parse_args()
    until, device = time.monotonic() + given.seconds, choose_device(given.device).name

    def logged():
        lines = given.log.read_text().splitlines() if given.log.exists() else []
        return list(map(json.loads, lines))

    done = {(it["file"], it["line"], it["change"]) for it in logged()}
    faults = sample(given.seed)[: given.count]
    piles = defaultdict(list)
    for dtype, it in controls(device) if given.controls else ((None, it) for it in faults):
        is_wanted = re.search(given.only, f"{it.problem}/{it.file}")
        if is_wanted and (it.file, it.line, it.change) not in done:
            piles[it.problem, dtype].append(it)

    oracles = defaultdict(lambda: Oracle(device))

    def work(key):
        if time.monotonic() > until:
            return
        for entry in examine(*key, piles[key], device, oracles[threading.get_ident()], until):
            with given.log.open("a") as log:
                log.write(json.dumps(entry) + "\n")

    with ThreadPoolExecutor(given.jobs) as pool:
        list(pool.map(work, sorted(piles, key=lambda it: -len(piles[it]))))
    print("\n".join(summary(logged())))


if __name__ == "__main__":
    main()

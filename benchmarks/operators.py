"""`lw.ops` against its peers, on an operator's own cases and on a seeded sample of others.

    python benchmarks/operators.py softmax rms_norm [--sample 20] [--seed 0] [--json FOLDER]

It gives the speed as a multiple of the best peer's with cold caches, the largest error against
float64 as a multiple of that peer's and in last places, and the host's time for a call beside
the first peer's.
"""

import argparse
import contextlib
import functools
import json
import multiprocessing
import os
import re
import statistics
import time
from pathlib import Path

from lanewise.targets.home import home

# A cache of its own, from which the warm-up's choices can be taken out again.
INDUCTOR_CACHE = home() / "cache" / "benchmark-inductor"
os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(INDUCTOR_CACHE)
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

import torch  # noqa: E402

import lanewise as lw  # noqa: E402
from lanewise.judging.trials import draw_trial  # noqa: E402
from lanewise.measure.clocks import GpuClock  # noqa: E402
from lanewise.measure.conditions import exact_float32, versions  # noqa: E402
from lanewise.measure.peaks import measured_peaks  # noqa: E402
from lanewise.measure.timer import time_together  # noqa: E402
from lanewise.operators.spec import load_operator  # noqa: E402

GPU = torch.device("cuda", 0)
HOST_CALLS = 20


def works_for(operator, case, inputs):
    """By name, ours first. A peer that refuses the case is left out."""
    works = {"lw.ops": functools.partial(getattr(lw.ops, operator.name), *inputs, **case.keywords)}
    for peer in operator.peers:
        work = functools.partial(peer.build(operator.reference), *inputs, **case.keywords)
        try:
            work()
            works[peer.name] = work
        except RuntimeError as error:
            print(f"  {peer.name} refuses {case}: {str(error).strip().splitlines()[0][:80]}")
    return works


def warm(job):
    name, case = job
    operator = load_operator(name)
    with contextlib.suppress(torch.OutOfMemoryError):
        works_for(operator, case, operator.draw_inputs(case, torch.Generator(GPU)))["lw.ops"]()
    torch.cuda.empty_cache()


def host_us(work):
    batches = []
    for _ in range(5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(HOST_CALLS):
            work()
        batches.append((time.perf_counter() - start) / HOST_CALLS * 1e6)
    return statistics.median(batches)


def measure(operator, case, clock, rounds):
    trial = draw_trial(operator, case, GPU)
    works = works_for(operator, case, trial.inputs)
    errors = {name: float((work() - trial.truth).abs_().max()) for name, work in works.items()}
    last_place = float(trial.truth.abs().max()) * torch.finfo(trial.inputs[0].dtype).eps
    timings = time_together(list(works.values()), clock, rounds)
    times_us = {name: round(it.median_us, 2) for name, it in zip(works, timings, strict=True)}
    best = min(list(works)[1:], key=times_us.get, default=None)
    return {
        "case": str(case),
        "fault": trial.fault_in(works["lw.ops"]()),
        "times_us": times_us,
        "best_peer": best,
        "speed": best and round(times_us[best] / times_us["lw.ops"], 3),
        "bytes_moved": trial.bytes_moved,
        "gbs": round(trial.bytes_moved / times_us["lw.ops"] / 1e3),
        "tflops": round(trial.flops / times_us["lw.ops"] / 1e6, 1),
        "error_vs_peer": round(errors["lw.ops"] / errors[best], 2) if errors.get(best) else None,
        "error_last_places": round(errors["lw.ops"] / last_place, 2),
        "host_us": round(host_us(works["lw.ops"]), 1),
        "first_peer_host_us": best and round(host_us(list(works.values())[1]), 1),
    }


def line(row):
    times = ", ".join(f"{name} {it:.1f}" for name, it in row["times_us"].items())
    return (
        f"{row['case']:<44} {row['speed'] or 0:5.3f}x {row['gbs']:5} GB/s {row['tflops']:5} TFLOPS"
        f"  error {row['error_vs_peer']}x, {row['error_last_places']} ulp  host {row['host_us']} us"
        f" against {row['first_peer_host_us']}  [{times}]"
        + (f"  WRONG: {row['fault']}" if row["fault"] else "")
    )


def summary(rows):
    speeds = [row["speed"] for row in rows if row["speed"]]
    return (
        f"geometric mean {statistics.geometric_mean(speeds):.3f}, least {min(speeds):.3f}, "
        f"{sum(it > 0.8 for it in speeds)} of {len(speeds)} above 0.8"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("operators", nargs="+")
    parser.add_argument("--sample", type=int, default=20, help="how many other cases to draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["cases", "sample"])
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--json", type=Path, metavar="FOLDER", help="gets a file for each operator")
    parser.add_argument("--warm", type=int, metavar="N", help="only compile, in N processes")
    arguments = parser.parse_args()

    groups = {}
    for operator in map(load_operator, arguments.operators):
        both = {
            "cases": operator.cases,
            "sample": operator.sample(arguments.sample, arguments.seed),
        }
        groups[operator] = {
            group: cases
            for group, cases in both.items()
            if cases and arguments.only in (None, group)
        }
    if arguments.warm:
        jobs = [(it.name, case) for it in groups for cases in groups[it].values() for case in cases]
        with multiprocessing.get_context("fork").Pool(arguments.warm) as pool:
            pool.map(warm, jobs, chunksize=1)
        return
    # Inductor chose among its kernels while they competed for the GPU, which is unfair to it.
    for choice in INDUCTOR_CACHE.rglob("*.best_config"):
        choice.unlink()

    clock, copy_gbs = GpuClock(0), measured_peaks(0).copy_gbs
    result = {
        "product": torch.cuda.get_device_name(),
        "versions": versions(0),
        "copy_gbs": copy_gbs,
    }
    print(f"{result['product']}, which copies {copy_gbs:,} GB/s")
    for operator in groups:
        rows = {group: [] for group in groups[operator]}
        for group, cases in groups[operator].items():
            for case in cases:
                rows[group].append(measure(operator, case, clock, arguments.rounds))
                print(line(rows[group][-1]), flush=True)
            print(f"{operator.name}, {group}: {summary(rows[group])}\n", flush=True)
        if arguments.json:
            text = json.dumps({**result, "seed": arguments.seed, **rows})
            text = re.sub(r' ?{"case"', '\n {"case"', text)
            (arguments.json / f"{operator.name}-peers.json").write_text(text + "\n")


if __name__ == "__main__":
    with exact_float32():
        main()

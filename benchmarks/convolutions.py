"""A convolutional net's forward pass on a GPU: ours, beside a plain graph and torch.compile.

    python benchmarks/convolutions.py yolo11n [--batch 1] [--dtype float16] [--plan FILE]

NAME is whatever `lanewise model` takes. The weights are random, and scaled so that every layer
matters. All contenders take turns in one run, with warm caches, and a time is from the call until
the GPU is idle. A plain graph is only replayed: it copies no input in and no output out, as ours
does. Errors are against a float32 run of the same weights, and are those of the worst output.
"""

import argparse
import copy
import tempfile
import time
from pathlib import Path

import torch

import lanewise as lw
from lanewise.measure.clocks import HostClock
from lanewise.measure.timer import time_together
from lanewise.models.copies import widened
from lanewise.models.loading import load
from lanewise.models.tensors import tensors_in
from lanewise.models.workloads import Request

OURS = "Lanewise"


def plain_graph(workload, model):
    for _ in range(3):
        workload.run(model)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = workload.run(model)

    def replay(kept=(workload, model)):
        graph.replay()
        return outputs

    return replay


def accelerated(workload, plan):
    model, inputs = workload.model, workload.args or dict(workload.kwargs)
    with tempfile.TemporaryDirectory() as folder:
        if plan is None:
            lw.accelerate(model, inputs).lanewise.save(plan := Path(folder, "plan.json"))
        began = time.perf_counter()
        fast = lw.accelerate(model, inputs, plan=plan)
        workload.run(fast)
    print(f"{', '.join(fast.lanewise.changes)}: applied in {time.perf_counter() - began:.1f} s")
    return fast


def contenders(workload, fast):
    model, last = workload.model, torch.channels_last
    turned = workload.with_inputs(lambda it: it.contiguous(memory_format=last))
    workload.run(model)  # a detector makes its anchors at first, and would be compiled twice
    compiled = torch.compile(copy.deepcopy(model), mode="reduce-overhead")
    return {
        "eager": lambda: workload.run(model),
        "plain graph": plain_graph(workload, model),
        "plain graph, channels-last": plain_graph(
            turned, copy.deepcopy(model).to(memory_format=last)
        ),
        "torch.compile": lambda: workload.run(compiled),
        OURS: lambda: workload.run(fast),
    }


def errors_of(workload, works):
    wide = workload.with_inputs(lambda it: widened(it, torch.float32))
    with torch.backends.cudnn.flags(enabled=False):
        exact = tensors_in(wide.run(copy.deepcopy(workload.model).float()))

    def error(work):
        for _ in range(3):
            work()
        pairs = zip(tensors_in(work()), exact, strict=True)
        return max(float((it.float() - truth).norm() / truth.norm()) for it, truth in pairs)

    return {name: error(work) for name, work in works.items()}


def report(works, errors):
    timings = time_together(list(works.values()), HostClock(0, cold=False, scope="end-to-end"))
    times_us = {name: it.median_us for name, it in zip(works, timings, strict=True)}
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, random weights")
    for name, timing in zip(works, timings, strict=True):
        spread = f"{timing.low_us:,.0f} to {timing.high_us:,.0f}"
        print(f"{name:28}{timing.median_us:8,.0f} us ({spread}), error {errors[name]:.1e}")
    ours_us = times_us.pop(OURS)
    print(f"{min(times_us.values()) / ours_us:.2f} times the best of the others")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("name")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--dtype", choices=["float16", "bfloat16"], default="float16")
    parser.add_argument("--plan", help="a saved plan, in place of a search")
    asked = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("it needs a GPU")
    request = Request(asked.name, random_weights=True, dtype=asked.dtype, batch=asked.batch)
    with torch.no_grad():
        workload = load(request, torch.device("cuda", 0))
        works = contenders(workload, accelerated(workload, asked.plan))
        report(works, errors_of(workload, works))


if __name__ == "__main__":
    main()

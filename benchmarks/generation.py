"""`generate` through `lw.accelerate`, beside transformers' own, on Llamas with random weights.

    python benchmarks/generation.py [1b|8b] [--batch 1] [--length 128] [--new-tokens 128] [--eager]

It gives the speed of each, the errors of their logits against float32, and the time that a new
process takes to apply the saved plan and generate, with its kernel cache empty and then full.
With --eager, transformers' compiled static cache is left out, and with it a minute of compiling.
"""

import argparse
import functools
import multiprocessing
import os
import statistics
import tempfile
import time
from pathlib import Path

import torch
import transformers

import lanewise as lw
from lanewise.measure.clocks import HostClock
from lanewise.measure.conditions import versions
from lanewise.measure.peaks import measured_peaks
from lanewise.models.llm import specialise
from lanewise.models.references import References
from lanewise.models.weights import randomise
from lanewise.models.workloads import Request, Workload

LLAMA_3 = {
    "vocab_size": 128256,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
}
ROPE = {"rope_type": "llama3", "rope_theta": 5e5, "original_max_position_embeddings": 8192}
ROPE |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
ARCHITECTURES = {
    "1b": {
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 16,
        "tie_word_embeddings": True,
        "rope_parameters": {**ROPE, "factor": 32.0},
    },
    "8b": {
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_hidden_layers": 32,
        "rope_parameters": {**ROPE, "factor": 8.0},
    },
}
SAMPLED = {"do_sample": True, "temperature": 0.6, "top_p": 0.9}  # as Llama 3 is published


def build(options):
    config = transformers.LlamaConfig(**LLAMA_3, **ARCHITECTURES[options.architecture])
    with torch.device("cuda", 0):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
        randomise(model, lambda _: None)
        ids = torch.randint(config.vocab_size, (options.batch, options.length))
    request = Request(options.architecture, new_tokens=options.new_tokens)
    return specialise(Workload(request, model, (ids,), weights="random"))


def timed(workload, model, repeat, **settings):
    """Warms up, and gives a function that times calls for one token and for all."""
    counts = 1, workload.new_tokens
    works = [functools.partial(workload.generate, model, it, **settings) for it in counts]
    for work in [works[1]] * (2 if repeat > 1 else 0) + [works[0]]:
        work()
    read = HostClock(0, cold=False).read
    return lambda: [statistics.median(it.time_us for it in read([w] * repeat)) for w in works]


def compiled(options):
    workload = build(options)
    return timed(workload, workload.model, 3, cache_implementation="static")


def from_saved_plan(options):
    """The imports are done, as they are once a program has loaded its model."""
    accelerate = lw.accelerate
    transformers.LlamaForCausalLM  # noqa: B018

    def seconds():
        workload = build(options)
        torch.cuda.synchronize()
        start = time.perf_counter()
        fast = accelerate(workload.model, plan=Path(os.environ["LANEWISE_HOME"], "plan.json"))
        workload.run(fast)
        return time.perf_counter() - start

    return seconds


def serve(pipe, prepare, options, environment):
    os.environ.update(environment)
    torch.set_grad_enabled(False)
    measure = prepare(options)
    pipe.send("ready")
    pipe.recv()
    pipe.send(measure())


class Elsewhere:
    """A measurement in a new process, which prepares for it while this one does."""

    def __init__(self, prepare, options, **environment):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, prepare, options, environment)).start()
        theirs.close()  # so that its death is an error here, and not a wait

    def wait(self):
        self._pipe.recv()

    def __call__(self):
        self._pipe.send("measure")
        return self._pipe.recv()


def report(workload, contenders, plans):
    whole_us = {}
    print(f"copy bandwidth {measured_peaks(0).copy_gbs:,.0f} GB/s")
    for name, measure in contenders.items():
        first_us, whole_us[name] = measure()
        figures = workload.figures_of(first_us, whole_us[name])
        print(f"{name}: " + "; ".join(f"{it.name} {it.value:,.1f} {it.unit}" for it in figures))
    for name in [name for name in whole_us if "lanewise" not in name]:
        print(f"lanewise is {whole_us[name] / whole_us['lanewise']:.2f} times {name}")
    for cache, measure in plans.items():
        print(f"a saved plan and its first call, kernel cache {cache}: {measure():.1f} s")


def run(options, folder):
    rivals = {} if options.eager else {"transformers, compiled": Elsewhere(compiled, options)}
    plans = {
        cache: Elsewhere(from_saved_plan, options, LANEWISE_HOME=folder)
        for cache in ("empty", "full")
    }
    workload = build(options)
    print(torch.cuda.get_device_name(), versions(0), f"transformers {transformers.__version__}")
    fast = lw.accelerate(workload.model, workload.kwargs["input_ids"])
    if not fast.lanewise.changes:
        raise SystemExit(fast.lanewise.report)
    fast.lanewise.save(Path(folder, "plan.json"))
    for it in References(workload, is_random=False).check(fast, workload.outputs(fast)):
        errors = f"{it.error:.4f}, and the original's {it.original_error:.4f}"
        print(f"error against float32 on {it.what}: {errors}: {it.fault or 'agrees'}")
    contenders = {
        "lanewise": timed(workload, fast, 5),
        "lanewise, sampled": timed(workload, fast, 3, **SAMPLED),
        "transformers": timed(workload, workload.model, 1),
    }
    for each in [*rivals.values(), *plans.values()]:
        each.wait()
    report(workload, contenders | rivals, plans)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("architecture", nargs="?", choices=ARCHITECTURES, default="1b")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--length", type=int, default=128)
    parser.add_argument("--new-tokens", type=int, default=128)
    parser.add_argument("--eager", action="store_true")
    try:
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            run(parser.parse_args(), folder)
    finally:
        for child in multiprocessing.active_children():
            child.terminate()


if __name__ == "__main__":
    main()

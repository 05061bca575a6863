"""`generate` through `lw.accelerate`, beside transformers' own, on Llamas with random weights.

    python benchmarks/generation.py [1b|8b] [--batch 1] [--length 128] [--new-tokens 128] [--eager]

It gives the speed of each, the errors of their logits against float32, and the time that a new
process takes to apply the saved plan and generate, with its kernel cache empty and then full.
With --eager, transformers' compiled static cache is left out, and with it a minute of compiling.
"""

import argparse
import functools
import os
import statistics
import subprocess
import sys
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


def apply_plan(workload, plan):
    start = time.perf_counter()
    fast = lw.accelerate(workload.model, workload.kwargs["input_ids"], plan=plan)
    applied = time.perf_counter()
    workload.run(fast)
    print(f"applied in {applied - start:.2f} s, first call {time.perf_counter() - applied:.2f} s")


def in_new_processes(fast):
    with tempfile.TemporaryDirectory() as folder:
        fast.lanewise.save(plan := Path(folder, "plan.json"))
        for cache in ("empty", "full"):
            print(f"saved plan, kernel cache {cache}: ", end="", flush=True)
            command = [sys.executable, __file__, *sys.argv[1:], "--apply", plan]
            subprocess.run(command, env={**os.environ, "LANEWISE_HOME": folder}, check=True)


def median_us(work, repeat):
    return statistics.median(it.time_us for it in HostClock(0, cold=False).read([work] * repeat))


def compare(workload, contenders):
    """Each contender takes a number of tokens, and comes with how often to time it."""
    whole_us = {}
    print(f"copy bandwidth {measured_peaks(0).copy_gbs:,.0f} GB/s")
    for name, (generate, repeat) in contenders.items():
        works = [functools.partial(generate, count) for count in (1, workload.new_tokens)]
        first_us, whole_us[name] = (median_us(work, repeat) for work in works)
        figures = workload.figures_of(first_us, whole_us[name])
        print(f"{name}: " + "; ".join(f"{it.name} {it.value:,.1f} {it.unit}" for it in figures))
    for name in [name for name in whole_us if "lanewise" not in name]:
        print(f"lanewise is {whole_us[name] / whole_us['lanewise']:.2f} times {name}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("architecture", nargs="?", choices=ARCHITECTURES, default="1b")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--length", type=int, default=128)
    parser.add_argument("--new-tokens", type=int, default=128)
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("--apply", help=argparse.SUPPRESS)
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    workload = build(options)
    if options.apply:
        return apply_plan(workload, options.apply)

    model = workload.model
    print(torch.cuda.get_device_name(), versions(0), f"transformers {transformers.__version__}")
    fast = lw.accelerate(model, workload.kwargs["input_ids"])
    for it in References(workload, is_random=False).check(fast, workload.outputs(fast)):
        errors = f"{it.error:.4f}, and the original's {it.original_error:.4f}"
        print(f"error against float32 on {it.what}: {errors}: {it.fault or 'agrees'}", flush=True)

    generate = workload.generate
    contenders = {
        "lanewise": (functools.partial(generate, fast), 5),
        "lanewise, sampled": (functools.partial(generate, fast, **SAMPLED), 3),
        "transformers": (functools.partial(generate, model), 1),
    }
    if not options.eager:
        static = functools.partial(generate, model, cache_implementation="static")
        contenders["transformers, compiled"] = static, 3
    for generate, repeat in contenders.values():
        for count in [workload.new_tokens] * min(repeat, 2) + [1]:
            generate(count)
    compare(workload, contenders)
    in_new_processes(fast)


if __name__ == "__main__":
    main()

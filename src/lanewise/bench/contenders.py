"""Everything that computes an operator on one device: its rungs, `lw.ops`, and the peers."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from lanewise.devices.interface import Device
from lanewise.judging.trials import Trial
from lanewise.operators.ladder import Rung, ladder
from lanewise.operators.spec import Operator, Peer
from lanewise.results.bench import Kind


@dataclass(frozen=True)
class Contender:
    """`prepare` returns the work to check and time. With an `obstacle`, it cannot run here."""

    name: str
    kind: Kind
    prepare: Callable[[Trial], Callable[[], Tensor]]
    idea: str | None = None
    obstacle: str | None = None


def contenders(operator: Operator, device: Device, on_gpu: bool, dtype: str) -> list[Contender]:
    no_triton = None
    if not on_gpu:
        no_triton = "the simulator does not run Triton"
    elif importlib.util.find_spec("triton") is None:
        no_triton = "Triton is not installed"
    rungs = [
        _from_rung(
            rung,
            device,
            rung.obstacle(device, dtype) or (no_triton if rung.language == "triton" else None),
        )
        for rung in ladder(operator)
    ]
    fastest = functools.partial(operator.fastest, simulator=None if on_gpu else device)
    no_gpu = None if on_gpu else "PyTorch's kernels need a GPU"
    return [
        *rungs,
        Contender(f"lw.ops.{operator.name}", "op", functools.partial(_bound, fastest)),
        *(
            Contender(it.name, "peer", functools.partial(_built, it), obstacle=no_gpu)
            for it in operator.peers
        ),
    ]


def _from_rung(rung: Rung, device: Device, obstacle: str | None) -> Contender:
    launcher = functools.cache(lambda: rung.launcher(device))

    def prepare(trial: Trial) -> Callable[[], Tensor]:
        launch, out = launcher(), trial.poisoned_output()
        scratch = [out.new_zeros(n, dtype=torch.float32) for n in rung.operator.scratch_floats]

        def work() -> Tensor:
            launch(*trial.inputs, *scratch, out, **trial.keywords)
            return out

        return work

    return Contender(rung.name, rung.language, prepare, rung.idea, obstacle)


def _bound(function: Callable[..., Tensor], trial: Trial) -> Callable[[], Tensor]:
    return functools.partial(function, *trial.inputs, **trial.keywords)


def _built(peer: Peer, trial: Trial) -> Callable[[], Tensor]:
    return _bound(peer.build(trial.reference), trial)

"""Loads a model through the user's own Ultralytics, on which Lanewise does not depend.

Nothing is downloaded or installed, and a checkpoint may run code only if the user says so.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lanewise.judging.python_files import headline
from lanewise.models.weights import randomise
from lanewise.models.workloads import Request, Workload
from lanewise.results.errors import InputError, LanewiseError, UnsupportedError

DETECTOR_SIZE, CLASSIFIER_SIZE = 640, 224
FITTING_SIZE = 256  # of the image to which random batch norms are fitted
SEED = 0
_LAYOUTS, _CHECKPOINT = (".yaml", ".yml"), ".pt"
_BARE_NAME = re.compile(r"yolov?\d+[\w-]*", re.IGNORECASE)
_SETTINGS = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}


def load(request: Request) -> Workload | None:
    """None unless the name is of that kind. Batch norms are folded, as in its own `predict`."""
    name = request.name
    if _BARE_NAME.fullmatch(name) and not os.path.exists(name):  # noqa: PTH110  it never raises
        name += _CHECKPOINT
    if not name.lower().endswith((*_LAYOUTS, _CHECKPOINT)):
        return None
    file = Path(name)
    if file.suffix.lower() == _CHECKPOINT and not os.path.isfile(file):  # noqa: PTH113
        if not request.random_weights or not _BARE_NAME.fullmatch(name.removesuffix(file.suffix)):
            fix = "name a checkpoint that you have, or a model such as yolo11n and --random-weights"
            raise InputError(f"there is no file {name}, and Lanewise downloads none", fix=fix)
        file = file.with_suffix(_LAYOUTS[0])
    is_layout = file.suffix.lower() in _LAYOUTS
    try:
        with contextlib.redirect_stdout(sys.stderr):
            package = _ultralytics(name)
            model = package.YOLO(str(file)).model if is_layout else _unpickled(file, request)
            return _workload(request, model.float().eval(), is_layout or request.random_weights)
    except LanewiseError:
        raise
    except Exception as error:
        raise InputError(f"Ultralytics cannot load {request.name}: {headline(error)}") from error


def _ultralytics(name: str) -> Any:
    for variable, value in _SETTINGS.items():
        os.environ.setdefault(variable, value)
    try:
        return importlib.import_module("ultralytics")
    except ImportError as error:
        raise UnsupportedError(
            f"{name} is taken for an Ultralytics model, and that package is missing: {error}",
            fix="install it, if its AGPL suits you; or name a Python file that builds the model",
        ) from error


def _unpickled(file: Path, request: Request) -> nn.Module:
    tasks = importlib.import_module("ultralytics.nn.tasks")
    trust = "if you trust the file, pass --trust-remote-code"
    guard = {} if request.trust_remote_code else {"safe_only": True}
    if guard and not guard.keys() <= inspect.signature(tasks.torch_safe_load).parameters.keys():
        raise InputError(f"this Ultralytics would run any code that {file} holds", fix=trust)
    try:
        saved, _ = tasks.torch_safe_load(str(file.resolve()), **guard)
    except Exception as error:
        fix = f"it may be damaged, or hold classes of its own; {trust}" if guard else None
        raise InputError(f"Ultralytics cannot load {file}: {headline(error)}", fix=fix) from error
    model = saved.get("ema") or saved.get("model")
    if not isinstance(model, nn.Module):
        fix = "name a Python file that builds the model and loads these weights"
        raise InputError(f"{file} holds no Ultralytics model", fix=fix)
    return model


def _workload(request: Request, model: Any, is_random: bool) -> Workload:
    channels = next(it for it in model.parameters() if it.ndim == 4).shape[1]
    stride = int(max(getattr(model, "stride", [1])))
    size = request.image_size or (DETECTOR_SIZE if stride > 1 else CLASSIFIER_SIZE)
    if size % stride:
        raise InputError(f"--image-size {size} is no multiple of the model's stride, {stride}")
    generator = torch.Generator().manual_seed(SEED)

    def images(count: int, side: int) -> torch.Tensor:
        return torch.rand(count, channels, side, side, generator=generator)

    if is_random:
        randomise(model, lambda it: it(images(1, FITTING_SIZE)))
    model = model.fuse(verbose=False).eval()
    given = images(request.batch or 1, size)
    return Workload(request, model, (given,), weights="random" if is_random else "trained")

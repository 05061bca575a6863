"""Turns what a model raises into a message."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator

import torch
from torch import nn

from lanewise.judging.python_files import headline
from lanewise.models.recording import users_line
from lanewise.results.errors import InputError, LanewiseError, OutOfMemoryError, UnsupportedError


def require_weights(model: nn.Module) -> None:
    if any(map(nn.parameter.is_lazy, [*model.parameters(), *model.buffers()])):
        raise InputError("the model has lazy layers with no weights yet", fix="call it once first")
    if any(it.is_meta for it in model.parameters()):
        raise InputError("the model's weights are on the meta device", fix="load them first")


@contextlib.contextmanager
def blaming_the_model(what: str = "the model fails on its example inputs") -> Iterator[None]:
    try:
        with telling_of_the_device():
            yield
    except LanewiseError:
        raise
    except (Exception, SystemExit) as error:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        where = next(filter(None, (users_line(it.filename, it.lineno) for it in frames)), None)
        raise InputError(f"{what}: {headline(error)}", where=where) from error


@contextlib.contextmanager
def telling_of_the_device() -> Iterator[None]:
    try:
        yield
    except OutOfMemoryError:
        raise
    except (MemoryError, RuntimeError, InputError) as error:
        if is_out_of_memory(error):
            said = ". ".join(str(error).rpartition("DefaultCPUAllocator: ")[2].split(". ")[:2])
            raise OutOfMemoryError(
                f"the model does not fit in memory: {said or 'none is left'}",
                fix="try a smaller batch or length, or a 16-bit type",
            ) from error
        if isinstance(error, torch.AcceleratorError):
            raise UnsupportedError(f"the GPU failed: {headline(error)}") from error
        raise


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        "can't allocate memory" in str(error)
    )

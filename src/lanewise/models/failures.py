"""Turns what a model raises into a message."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator

import torch
from torch import nn

from lanewise.judging.python_files import headline, is_out_of_memory
from lanewise.models.recording import users_line
from lanewise.models.tensors import state_of
from lanewise.programs.scripts.failures import compile_error, our_lack
from lanewise.results.errors import InputError, LanewiseError, OutOfMemoryError, UnsupportedError
from lanewise.results.findings import Location


def require_weights(model: nn.Module) -> None:
    if any(map(nn.parameter.is_lazy, state_of(model).values())):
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
        if lack := our_lack(error):
            raise lack from error
        in_kernel = compile_error(error)
        where = (in_kernel and in_kernel.where) or _line_to_blame(error)
        raise InputError(f"{what}: {headline(error)}", where=where) from error


def _line_to_blame(error: BaseException) -> Location | None:
    """The user's last, and a library's only if it came through none of theirs."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    own_first = sorted(frames, key=lambda it: "site-packages" in it.filename)
    return next(filter(None, (users_line(it.filename, it.lineno) for it in own_first)), None)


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

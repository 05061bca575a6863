"""Which parts of a model are in training mode."""

from __future__ import annotations

from torch import fx, nn


def is_training(module: nn.Module) -> bool:
    return module.training and not _is_exported(module)


def first_in_training(model: nn.Module) -> str | None:
    """Its path, which for the model itself is empty."""
    exported = {part for it in model.modules() if _is_exported(it) for part in it.modules()}
    modules = model.named_modules()
    return next((path for path, it in modules if it.training and it not in exported), None)


def _is_exported(module: nn.Module) -> bool:
    """torch.export writes the mode into the graph, leaves the flags set, and disables `eval`."""
    return isinstance(module, fx.GraphModule) and "eval" in vars(module)

"""A plan names the changes that were kept, and the model, chip and inputs that they were kept for.

Its file is public: every later version must read format 1, as tests/models/plan_1.json has it.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from lanewise.models.tensors import describe
from lanewise.results.errors import InputError, UnsupportedError
from lanewise.results.plain import from_plain, to_plain

FORMAT = 1
KIND = "lanewise plan"
MOST_BYTES = 16 << 20


@dataclass(frozen=True)
class Planned:
    name: str
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Plan:
    """`chip` is a card's own name, or a simulated chip's. `inputs` is the signature it covers.

    `model` and `versions` are only for people to read.
    """

    model: str
    fingerprint: str
    chip: str
    method: str
    inputs: str
    changes: tuple[Planned, ...]
    versions: Mapping[str, str | None] = field(default_factory=dict)

    def require_model(self, model: nn.Module) -> None:
        if fingerprint(model) != self.fingerprint:
            raise InputError(
                f"the plan is for another model, {self.model}: this {type(model).__name__} has "
                "other layers, sizes or types",
                fix="leave the plan out, and a new one is made",
            )


def fingerprint(model: nn.Module) -> str:
    """Of its layers, and their weights' shapes and types. A model trained further keeps it."""
    layers = [f"{path} {type(it).__name__}" for path, it in model.named_modules()]
    weights = [f"{name} {describe(it)}" for name, it in model.named_parameters()]
    return hashlib.sha256("\n".join([*layers, *weights]).encode()).hexdigest()


def write_plan(plan: Plan, file: str | os.PathLike[str]) -> None:
    document = {"format": FORMAT, "kind": KIND, **to_plain(plan)}
    try:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error


def read_plan(file: str | os.PathLike[str]) -> Plan:
    try:
        with Path(file).open("rb") as stream:
            text = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the plan {file}: {error.strerror}") from error
    if len(text) > MOST_BYTES:
        raise InputError(f"{file} is not a plan: it is larger than {MOST_BYTES >> 20} MiB")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not a plan: it is not JSON ({error})") from error
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise InputError(f"{file} is not a plan", fix="`lanewise model --save FILE` writes one")
    if type(version := document.get("format")) is not int or version < 1:
        raise InputError(f"{file} is damaged: its format is {version!r:.20}")
    if version > FORMAT:
        raise UnsupportedError(
            f"{file} is a plan of format {version!r:.20}, and this version of "
            f"Lanewise reads format {FORMAT}",
            fix="upgrade Lanewise, or make a new plan",
        )
    try:
        return from_plain(Plan, document)
    except InputError as error:
        raise InputError(f"{file} is damaged: {error.message}") from error

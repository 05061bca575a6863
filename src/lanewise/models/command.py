"""All that `lanewise model` does, in its order."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from lanewise.compiler.cache import digest
from lanewise.devices.selection import DeviceChoice, choose_device
from lanewise.judging.places import open_place
from lanewise.judging.python_files import PythonFile
from lanewise.models.catalog import change_named, specialised
from lanewise.models.failures import blaming_the_model
from lanewise.models.loading import files, load
from lanewise.models.plans import Plan, read_plan, write_plan
from lanewise.models.sessions import Hear, Session, chip_name, open_session
from lanewise.models.simulation import running_triton, simulated_chip
from lanewise.models.tensors import tensors_in
from lanewise.models.workloads import Request, Workload
from lanewise.results.errors import InputError
from lanewise.targets.home import home

if TYPE_CHECKING:
    from lanewise.models.hot_spots.campaigns import Agent


@dataclass(frozen=True)
class Job:
    """`plan` is a file to apply in place of a search, and `save` the one to write."""

    request: Request
    device: str | None = None
    plan: str | None = None
    save: str | None = None
    thorough: bool = False
    agent: Agent | None = None


def run_job(job: Job, hear: Hear) -> Session:
    choice = choose_device(job.device)
    plan = _usable_plan(job.plan, choice) if job.plan else None
    job = replace(job, request=replace(job.request, folder=job.request.folder or _folder(job)))
    is_file = files.is_python(job.request.name)
    if choice.kind == "gpu":
        return _run(job, choice, plan, open_place(choice, "end-to-end", False, False).memory, hear)
    try:
        with simulated_chip(choice.name), running_triton(is_needed=is_file):
            return _run(job, choice, plan, torch.device("cpu"), hear)
    except InputError as error:
        if not is_file or not _may_want_cuda(error, Path(job.request.name)):
            raise
    # Only now, since torch then takes the simulator for its GPU until the process ends.
    return _run(job, choice, plan, open_place(choice, "device", False, True).python_memory, hear)


def _usable_plan(file: str, choice: DeviceChoice) -> Plan:
    """As far as can be told before the model is loaded."""
    plan = read_plan(file)
    if plan.chip != chip_name(choice):
        raise InputError(
            f"the plan is for {plan.chip}, and this is {chip_name(choice)}",
            fix="leave the plan out, and a new one is made",
        )
    for planned in plan.changes:
        change_named(planned.name)
    return plan


def _run(
    job: Job, choice: DeviceChoice, plan: Plan | None, device: torch.device, hear: Hear
) -> Session:
    hear(f"loading {job.request.name}")
    workload = specialised(load(job.request, device))
    if plan:
        _require_cover(plan, workload)
    folder = job.request.folder
    assert folder
    with open_session(workload, choice, hear, job.thorough) as session:
        session.profile()
        session.search(plan)
        session.find_hot_spots(folder)
        if job.agent:
            session.optimize(job.agent)
        session.time_result()
        with blaming_the_model("the model fails on the prompt or the image"):
            session.describe_result()
    for flag in _unused_flags(workload):
        session.note(f"{flag} does not apply to this model, and was not used.")
    session.close(_saved(session.plan, job, folder))
    return session


def _saved(plan: Plan, job: Job, folder: Path) -> str | None:
    if job.save is None and (job.plan or not plan.changes):
        return None
    file = job.save or str(
        folder / f"plan_{digest(plan.chip, plan.inputs, plan.fingerprint)[:6]}.json"
    )
    write_plan(plan, file)
    return file


def _require_cover(plan: Plan, workload: Workload) -> None:
    plan.require_model(workload.model)
    if plan.method != workload.method or (
        plan.method == "forward" and plan.inputs != workload.signature
    ):
        raise InputError(
            f"the plan covers {plan.method}({plan.inputs}), and not "
            f"{workload.method}({workload.signature})",
            fix="give the sizes that it was made with, or leave it out",
        )


def _folder(job: Job) -> Path:
    name = job.request.name
    place = Path(name).absolute()
    words = re.sub(r"[^A-Za-z0-9.]+", "-", place.name).strip(".-")[:60]
    return home() / "models" / f"{words}-{digest(str(place) if place.exists() else name)[:6]}"


def _may_want_cuda(error: InputError, file: Path) -> bool:
    sources = {file, Path(error.where.file) if error.where else file}
    texts = [PythonFile(it).text for it in sources if it.is_file()]
    return error.__cause__ is not None and "cuda" in " ".join([str(error), *texts]).lower()


def _unused_flags(workload: Workload) -> list[str]:
    request, used = workload.request, list(workload.options)
    if not files.is_python(request.name):  # which makes its own inputs
        ranks = {it.ndim for it in tensors_in((workload.args, workload.kwargs))}
        used += ["batch", *["length"] * (2 in ranks), *["image_size"] * (4 in ranks)]
    names = "batch", "length", "new_tokens", "image_size", "prompt", "image"
    unused = (it for it in names if it not in used and getattr(request, it) is not None)
    return [f"--{it.replace('_', '-')}" for it in unused]

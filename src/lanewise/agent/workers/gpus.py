"""One worker for each of this machine's GPUs."""

from __future__ import annotations

import os

from lanewise.agent.workers import Workers
from lanewise.agent.workers.local import LocalWorkers
from lanewise.devices.selection import VARIABLE, choose_device, gpu_driver


def workers_for(device: str | None) -> Workers:
    """`gpu` and `auto` take each card like the first; `gpu:N` takes only that one.

    A win on one model of card says little about another, so a processor's own GPU stays out.
    """
    choice = choose_device(device)
    if choice.kind != "gpu" or ":" in device_word(device):
        return LocalWorkers([choice.name])
    driver = gpu_driver()
    alike = [at for at in range(driver.count) if driver.card(at) == driver.card(choice.index)]
    return LocalWorkers([f"gpu:{at}" for at in alike])


def device_word(device: str | None) -> str:
    return (device or os.environ.get(VARIABLE) or "auto").strip().lower()

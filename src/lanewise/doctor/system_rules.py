"""Faults below Python: drivers, device files, and the variables that steer the runtime."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lanewise.doctor.facts import OVERRIDE, Facts, are_relatives
from lanewise.doctor.system import Node
from lanewise.doctor.wording import quoted, steps
from lanewise.results.doctor import Diagnosis

STRIX_HALO_KERNEL = (6, 18, 4)

_UNSET = steps("unset it, here and where your shell or container sets it:", f"unset {OVERRIDE}")


def obstacles(facts: Facts) -> Iterator[Diagnosis]:
    """With an error among these, a launch would fail, or could hang the GPU."""
    if facts.vendor is None:
        return
    if not facts.system.is_wsl:
        yield from _amd_devices(facts) if facts.vendor == "amd" else _nvidia_devices(facts)
    if variable := facts.system.hiding if not _any_visible(facts) else None:
        count = len(facts.system.gpus)
        yield Diagnosis(
            "gpus-hidden",
            "error",
            f"{variable}={facts.variables.get(variable, '')!r} hides every GPU; "
            f"this machine has {count}, counted from 0",
            steps("unset it:", f"unset {variable}"),
        )
    if facts.vendor == "amd":
        yield from _override(facts)


def hazards(facts: Facts) -> Iterator[Diagnosis]:
    if facts.vendor != "amd":
        return
    yield from _integrated_first(facts)
    kernel = re.match(r"(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?", facts.system.kernel or "")
    is_old = kernel and tuple(int(it or 0) for it in kernel.groups()) < STRIX_HALO_KERNEL
    if is_old and "gfx1151" in facts.amd_architectures:
        yield Diagnosis(
            "old-kernel",
            "warning",
            f"gfx1151 needs Linux 6.18.4 or AMD's patch, and this is {facts.system.kernel}",
            "if kernels hang or fault, upgrade to Linux 6.18.4 or newer",
        )
    if folder := facts.system.unloadable_dxg if facts.system.is_wsl else None:
        yield Diagnosis(
            "wsl-librocdxg",
            "error",
            f"librocdxg, which leads from WSL to the GPU, is in {folder} but cannot be loaded",
            steps(
                "refresh the loader's cache; or, without root, run only the second line:",
                f"sudo ldconfig {quoted(folder)}",
                f'export LD_LIBRARY_PATH={quoted(folder)}:"$LD_LIBRARY_PATH"',
            ),
        )


def _any_visible(facts: Facts) -> bool:
    return any(gpu.index is not None for gpu in facts.working_gpus)


def _amd_devices(facts: Facts) -> Iterator[Diagnosis]:
    system = facts.system
    kfd, renders = system.node("/dev/kfd"), [it for it in system.nodes if "/dri/" in it.path]
    if "amd" not in system.drivers and not kfd:
        yield Diagnosis(
            "driver-not-loaded",
            "error",
            "there is an AMD GPU on the bus, but the amdgpu driver is not loaded",
            steps(
                "load it; if that fails, look for nomodeset or a blacklist of amdgpu:",
                "sudo modprobe amdgpu",
                "grep -r -e nomodeset -e amdgpu /proc/cmdline /etc/modprobe.d",
            ),
        )
    elif not kfd or not renders:
        missing = " and ".join(["/dev/kfd"] * (not kfd) + ["/dev/dri/renderD*"] * (not renders))
        yield Diagnosis(
            "device-not-passed",
            "error",
            f"the amdgpu driver is loaded, but there is no {missing}, as in a container that "
            "was not given the GPU",
            steps(
                "start the container with both devices (for Podman, add --group-add keep-groups):",
                "docker run --device /dev/kfd --device /dev/dri ...",
            ),
        )
    elif not kfd.is_usable or not any(it.is_usable for it in renders):
        yield _no_permission(renders[0] if kfd.is_usable else kfd)
    elif not any(gpu.vendor == "amd" for gpu in system.gpus):
        yield Diagnosis(
            "driver-sees-no-gpu",
            "error",
            "the amdgpu driver lists no GPU that this process may compute on",
            steps(
                "see why; usually the kernel or its firmware is older than the card:",
                "sudo dmesg | grep -i -e amdgpu -e kfd",
            ),
        )


def _nvidia_devices(facts: Facts) -> Iterator[Diagnosis]:
    control = facts.system.node("/dev/nvidiactl")
    if control and not control.is_usable:
        yield _no_permission(control)
    elif not control and "nvidia" in facts.system.drivers:
        yield Diagnosis(
            "device-not-passed",
            "error",
            "NVIDIA's driver is loaded, but there is no /dev/nvidiactl, as in a container that "
            "was not given the GPU",
            steps("start the container with it:", "docker run --gpus all ..."),
        )
    elif not control:
        yield Diagnosis(
            "driver-not-loaded",
            "error",
            "there is an NVIDIA GPU on the bus, but NVIDIA's driver is not loaded",
            steps("install your distribution's package of it, then:", "sudo modprobe nvidia"),
        )


def _no_permission(node: Node) -> Diagnosis:
    if node.group is None:
        cause = "and no group may use it"
        fix = steps(
            "give it to the group render, join that, and log in again:",
            f"sudo chgrp render {node.path} && sudo chmod g+rw {node.path}",
            'sudo usermod -aG render "$USER"',
        )
    elif node.is_member:
        cause = (
            f"though you are in its group, {node.group}; a container or a job's limits forbid it"
        )
        fix = steps(
            "ask the scheduler for a GPU, or give the container the device rather than a volume:",
            f"docker run --device {node.path} ...",
        )
    elif node.will_be_member:
        cause = f"as you logged in before you joined its group, {node.group}"
        fix = steps("log in again; or for this shell:", f"newgrp {node.group}")
    else:
        cause = f"as you are not in its group, {node.group}"
        fix = steps(
            f"join it and log in again; or start a container with --group-add {node.group}:",
            f'sudo usermod -aG {node.group} "$USER"',
        )
    return Diagnosis(
        "permission-denied", "error", f"permission denied on {node.path}, {cause}", fix
    )


def _override(facts: Facts) -> Iterator[Diagnosis]:
    if (value := facts.variables.get(OVERRIDE)) is None:
        return
    if (pretended := facts.override) is None:
        what = f"{value!r}, which is no version such as 11.0.0" if value else "set but empty"
        message = f"{OVERRIDE} is {what}, so the runtime fails or takes the GPU for gfx000"
        yield Diagnosis("override-malformed", "error", message, _UNSET)
        return
    for arch in facts.amd_architectures:
        told = f"{OVERRIDE}={value.strip()} makes this {arch} run code for {pretended}"
        if not are_relatives(arch, pretended):
            message = f"{told}, which ends in memory access faults or wrong answers"
            yield Diagnosis("override-mismatch", "error", message, _UNSET)
        elif arch != pretended and facts.torch_has_kernels(arch):
            works = facts.torch_has_kernels(pretended)
            message = f"{told}, though torch has kernels for {arch}{'' if works else ' only'}"
            yield Diagnosis("override-mismatch", "warning" if works else "error", message, _UNSET)
        elif arch != pretended:
            fix = f"keep it only while your torch has no kernels for {arch}; then {_UNSET}"
            yield Diagnosis("override-stopgap", "warning", f"{told}, its relative", fix)


def _integrated_first(facts: Facts) -> Iterator[Diagnosis]:
    gpus = [it for it in facts.system.gpus if it.vendor == "amd"]
    first = next((it for it in gpus if it.index == 0), None)
    cards = [it for it in facts.working_gpus if not it.integrated]
    if first and first.integrated and cards:
        # A list in ROCR_VISIBLE_DEVICES comes first, and HIP counts within it.
        indexes = (gpus.index(it) if facts.hip_chooses else it.index for it in cards)
        works = facts.torch_has_kernels(facts.runs_as(first.arch or ""))
        yield Diagnosis(
            "integrated-gpu-first",
            "warning" if works else "error",
            f"device 0 is the integrated {first.arch}, so programs pick it rather than the "
            f"{cards[0].arch} card" + ', and fail with "invalid device function"' * (not works),
            steps("hide it:", f"export HIP_VISIBLE_DEVICES={','.join(map(str, indexes))}"),
        )

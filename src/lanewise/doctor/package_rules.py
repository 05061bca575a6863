"""Faults in what Python has installed: the wrong torch, missing kernels, two Tritons."""

from __future__ import annotations

import contextlib
import mmap
import re
from collections.abc import Iterator
from pathlib import Path

from lanewise.doctor import installing
from lanewise.doctor.facts import OVERRIDE, Facts, overriding_arch, stopgap
from lanewise.doctor.installing import DEVICE_WHEELS, pip
from lanewise.doctor.packages import TRITONS, Package, Packages
from lanewise.doctor.wording import quoted, steps
from lanewise.results.doctor import Diagnosis

INVALID_IMAGE = '"device kernel image is invalid" (hipErrorInvalidImage)'
# A kernel pack for one XNACK mode is hollow if the general one is this many times as large.
HOLLOW_RATIO = 10

# torch's metadata is the authority on these. This is for when it does not say.
_FAMILIES = {"gfx110": "gfx110x", "gfx115": "gfx115x", "gfx120": "gfx12-0"}


def faults(facts: Facts) -> Iterator[Diagnosis]:
    yield from _two_tritons(facts)
    if facts.vendor is None:
        return
    yield from _wrong_build(facts)
    if facts.vendor == "amd":
        yield from _placeholders(facts)
        for arch in dict.fromkeys(map(facts.runs_as, facts.amd_architectures)):
            # Under an override that torch has no use for, that is what must go.
            if arch in facts.amd_architectures or not _has_own_kernels(facts):
                yield from _kernels(facts, arch)
                yield from _hollow_packs(facts, arch)
        yield from _wsl_runtime(facts)


def _has_own_kernels(facts: Facts) -> bool:
    return all(map(facts.torch_has_kernels, facts.amd_architectures))


def _wrong_build(facts: Facts) -> Iterator[Diagnosis]:
    packages, build, is_amd = facts.packages, facts.torch_build, facts.vendor == "amd"
    if build == ("rocm" if is_amd else "cuda"):
        return
    if is_amd:
        commands = installing.reinstall_torch(packages, facts.amd_architectures)
    else:
        commands = [pip(packages, "uninstall", "torch")] * bool(build)
        commands.append(pip(packages, "install", "torch"))
    fix = steps(f"install a {'ROCm' if is_amd else 'CUDA'} build:", *commands)
    if packages.torch is None:
        message = "torch is not installed; HIP programs run without it, but Triton does not"
        yield Diagnosis("torch-missing", "warning", message, fix)
        return
    built_for, symptom = {
        "cuda": ("NVIDIA's CUDA", 'says "Found no NVIDIA driver"'),
        "rocm": ("AMD's ROCm", "finds no GPU"),
    }.get(build or "", ("the CPU alone", "finds no GPU"))
    # Whoever has only the graphics of a processor may well have meant to leave them unused.
    is_choice = build == "cpu" and {it.integrated for it in facts.working_gpus} == {True}
    yield Diagnosis(
        "torch-wrong-build",
        "warning" if is_choice else "error",
        f"torch {packages.torch.version} is built for {built_for}, so on this "
        f"{'AMD' if is_amd else 'NVIDIA'} machine it {symptom}",
        fix,
    )


def _is_placeholder(package: Package) -> bool:
    is_amds = package.name.startswith(("rocm-sdk-", *DEVICE_WHEELS.values()))
    is_vision = "torchvision" in package.name  # whose real versions begin with 0
    pattern = r"0\.[01](\.[^+]*)?" if is_vision else r"0(\.[^+]*)?"
    return (is_amds or package.name == "rocm") and bool(re.fullmatch(pattern, package.version))


def _placeholders(facts: Facts) -> Iterator[Diagnosis]:
    packages = facts.packages
    if empty := [it for it in packages.starting("") if _is_placeholder(it)]:
        names, index = [it.name for it in empty], installing.index_of(packages.torch)
        yield Diagnosis(
            "placeholder-wheels",
            "error",
            f"{_listed(empty)}: these names on PyPI are placeholders, with nothing in them",
            steps(
                "install the real ones, from AMD's index:",
                pip(packages, "uninstall", *names),
                pip(packages, "install", "--index-url", index, *_pinned(packages, names)),
            ),
        )


def _pinned(packages: Packages, names: list[str]) -> list[str]:
    """A device wheel must have the very version of the package that it serves."""
    hosts = {prefix: packages.by_name.get(host) for host, prefix in DEVICE_WHEELS.items()}
    versions = {at: it.version for at, it in hosts.items() if it and not _is_placeholder(it)}
    pins = ((f"=={it}" for at, it in versions.items() if name.startswith(at)) for name in names)
    return [name + next(pin, "") for name, pin in zip(names, pins, strict=True)]


def _kernels(facts: Facts, arch: str) -> Iterator[Diagnosis]:
    packages, torch = facts.packages, facts.packages.torch
    offered = list(torch.wheels_by_extra()) if torch else []
    families = [it.name.split("-")[3] for it in packages.starting("rocm-sdk-libraries-gfx")]
    if offered and arch not in offered:
        yield _not_built(facts, arch, offered)
    elif offered or _has_device_wheels(packages):
        yield from _device_wheels(facts, arch)
    elif families and not any(arch.startswith(it.rstrip("x")[:7]) or it == arch for it in families):
        yield _not_built(facts, arch, families)
    elif facts.torch_has_kernels(arch) is False:
        yield _not_built(facts, arch, list(dict.fromkeys(facts.torch.architectures)))


def _has_device_wheels(packages: Packages) -> bool:
    """Whether this is the layout that keeps each architecture's kernels in wheels of their own."""
    if packages.torch_build() == "rocm" and "rocm-sdk-libraries" in packages:
        return True
    return any(map(packages.starting, DEVICE_WHEELS.values()))


def _not_built(facts: Facts, arch: str, built: list[str]) -> Diagnosis:
    fix = steps("install a build for it:", *installing.reinstall_torch(facts.packages, [arch]))
    version = stopgap(arch)
    if version and {(relative := overriding_arch(version)), f"{(relative or '')[:-1]}x"} & {*built}:
        borrow = f"or as a stopgap, run the kernels of {relative}:"
        fix += "\n" + steps(borrow, f"export {OVERRIDE}={version}")
    message = (
        f"this torch has kernels for {', '.join(built)}, but not for {arch}, so launches fail "
        'with "invalid device function"'
    )
    return Diagnosis("architecture-not-built", "error", message, fix)


def _device_wheels(facts: Facts, arch: str) -> Iterator[Diagnosis]:
    packages = facts.packages
    needed = {host: _needed(packages, host, arch) for host in DEVICE_WHEELS}
    wheels = [name for names in needed.values() for name in names]
    missing = [name for name in wheels if name not in packages]
    stale = [
        wheel
        for host, names in needed.items()
        for wheel in filter(None, map(packages.by_name.get, names))
        if host in packages and _differ(wheel, packages.by_name[host])
    ]
    if not missing and not stale:
        return
    if (family := _FAMILIES.get(arch[:-1])) and len(needed["torch"]) == 1:
        is_declared = packages.torch and packages.torch.wheels_by_extra()
        wheels += [] if is_declared else [f"amd-torch-device-{family}"]
    present = [it.arch for it in facts.system.gpus if it.arch]
    fix = installing.add_device_wheels(packages, arch, wheels, present)
    if not missing:
        message = f"{_listed(stale)}: these kernels are from another release than their package"
        yield Diagnosis("device-wheel-stale", "error", message, fix)
    elif {f"amd-torch-device-{arch}", f"rocm-sdk-device-{arch}"} & {*missing}:
        prefix = next(it for it in DEVICE_WHEELS.values() if f"{it}{arch}" in missing)
        others = [it.name.removeprefix(prefix) for it in packages.starting(prefix)]
        only = f"only for {' and '.join(others)}" if others else "for no GPU"
        message = (
            f"this GPU is {arch}, but kernels are installed {only}, so launches fail with "
            f"{INVALID_IMAGE}. Missing: {', '.join(missing)}"
        )
        yield Diagnosis("device-wheel-missing", "error", message, fix)
    else:
        message = f"some operators have no kernels for {arch}. Missing: {', '.join(missing)}"
        yield Diagnosis("device-wheel-missing", "warning", message, fix)


def _needed(packages: Packages, host: str, arch: str) -> list[str]:
    package, prefix = packages.by_name.get(host), DEVICE_WHEELS[host]
    is_used = {
        "torch": packages.torch_build() == "rocm",
        "torchvision": package is not None and bool(package.wheels_by_extra()),
        "rocm": "rocm-sdk-libraries" in packages and bool(package and package.wheels_by_extra()),
    }
    if not (is_used[host] or packages.starting(prefix)):
        return []
    return (package and package.wheels_by_extra().get(arch)) or [f"{prefix}{arch}"]


def _differ(wheel: Package, host: Package) -> bool:
    """Where only one of them names its ROCm, the rest must agree."""
    parts = zip(wheel.version.split("+"), host.version.split("+"), strict=False)
    is_real = not (_is_placeholder(wheel) or _is_placeholder(host))
    is_amds = host.name == "rocm" or "rocm" in host.version
    return is_real and is_amds and any(ours != theirs for ours, theirs in parts)


def _hollow_packs(facts: Facts, arch: str) -> Iterator[Diagnosis]:
    if (torch := facts.packages.torch) is None:
        return
    hollow = []
    for depth in ("*", "*/*", "*/*/*"):
        for pack in sorted(torch.site.glob(f"{depth}/*{arch}?xnack*.kpack")):
            general = pack.with_name(re.sub(r".xnack.?", "", pack.name))
            with contextlib.suppress(OSError):
                if pack.stat().st_size * HOLLOW_RATIO < general.stat().st_size:
                    hollow.append(pack)
    if hollow:
        yield Diagnosis(
            "hollow-kernel-pack",
            "error",
            f"{' and '.join(it.name for it in hollow)}: nearly empty, yet chosen before the pack "
            f"that has the kernels for {arch}, so launches fail with {INVALID_IMAGE}",
            steps(
                "upgrade ROCm and torch, or remove them:", *(f"rm {quoted(it)}" for it in hollow)
            ),
        )


def _two_tritons(facts: Facts) -> Iterator[Diagnosis]:
    packages, owners = facts.packages, facts.packages.triton_owners()
    if len(owners) < 2:
        return
    is_rocm = facts.torch_build == "rocm"
    fitting = next((it for it in owners if ("rocm" in it.name + it.version) == is_rocm), owners[0])
    wanted = (packages.torch and packages.torch.pinned(TRITONS)) or _requirement(fitting)
    index = ["--index-url", _triton_index(packages)] if is_rocm else []
    yield Diagnosis(
        "two-tritons",
        "error" if facts.vendor else "warning",
        f"{_listed(owners)} are installed over each other, so `triton` is a mix of their files",
        steps(
            "remove them all, and install the one that torch was built with:",
            pip(packages, "uninstall", *(it.name for it in owners)),
            pip(packages, "install", "--no-deps", *index, wanted),
        ),
    )


def _triton_index(packages: Packages) -> str:
    """PyTorch's own builds name their ROCm by two numbers, and AMD's by three."""
    own = re.search(r"\+(rocm\d+\.\d+)$", packages.torch.version if packages.torch else "")
    return (
        f"https://download.pytorch.org/whl/{own[1]}" if own else installing.index_of(packages.torch)
    )


def _wsl_runtime(facts: Facts) -> Iterator[Diagnosis]:
    torch = facts.packages.torch
    if torch is None or not facts.system.is_wsl:
        return
    folder = torch.site / "torch/lib"
    if not all(map(_knows_wsl, folder.glob("libhsa-runtime64.so*"))):
        yield Diagnosis(
            "wsl-bundled-runtime",
            "error",
            "torch brings its own libhsa-runtime64.so, which cannot reach a GPU through WSL, "
            "so it fails with hipErrorNoDevice",
            steps(
                "install AMD's ROCm for WSL and AMD's torch, then use that ROCm's library:",
                f"rm {quoted(folder)}/libhsa-runtime64.so*",
                f"ln -s /opt/rocm/lib/libhsa-runtime64.so.1 {quoted(folder)}/libhsa-runtime64.so",
            ),
        )


def _knows_wsl(library: Path) -> bool:
    """One that does names the library by which it gets there."""
    if library.is_symlink():
        return True
    try:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as code:
            return code.find(b"librocdxg") >= 0 or code.find(b"libdxcore") >= 0
    except (OSError, ValueError):
        return False


def _requirement(package: Package) -> str:
    return f"{package.name}=={package.version}"


def _listed(packages: list[Package]) -> str:
    return " and ".join(f"{it.name} {it.version}" for it in packages)

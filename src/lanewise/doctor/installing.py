"""The command that installs AMD's wheels here, or the change to the user's pyproject.toml."""

from __future__ import annotations

import difflib
import io
import os
import re
import shlex
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lanewise.devices.installed import read
from lanewise.doctor.packages import Package, Packages, canonical
from lanewise.doctor.wording import steps

# Each package with `device-` extras, and how the names of the wheels that they install begin.
DEVICE_WHEELS = {
    "torch": "amd-torch-device-",
    "torchvision": "amd-torchvision-device-",
    "rocm": "rocm-sdk-device-",
}
MAX_PROJECT_BYTES = 1 << 20

_STABLE = "https://stable.repo.amd.com/rocm/whl-next/"
_INDEXES = {  # by whether it is a nightly build, and whether it is from before ROCm 10
    (False, False): _STABLE,
    (True, False): "https://nightly.repo.amd.com/rocm/whl-next/",
    (False, True): "https://repo.amd.com/rocm/whl-multi-arch/",
    (True, True): "https://rocm.nightlies.amd.com/whl-multi-arch/",
}
_USES_ROCM = re.compile(r"""device[-_]gfx|\+rocm|amd\.com/|["']rocm\b""")
_UNENDED = "\\ No newline at end of file"
_EXACT = r"gfx[0-9]{2,3}[0-9a-f](?![\w-])"
_WHEEL = (
    r"(?P<prefix>(?:amd[-_]torch(?:vision)?|rocm[-_]sdk)[-_]device[-_])"
    r"(?P<target>gfx[0-9a-z]+(?:[-_][0-9]+)?)"
)
# A wheel as a requirement in a list, or as a line of [tool.uv.sources].
_ENTRY = re.compile(
    rf"""^[ \t]*["']?{_WHEEL}["']?[ \t]*=[ \t]*[{{"'].*\n?""".replace("?P<", "?P<key_")
    + rf"""|(?P<indent>^[ \t]*)?(?P<quote>["']){_WHEEL}.*?(?P=quote)(?P<comma>[ \t]*,)?"""
    + r"""(?P<end>[ \t]*(?:#.*)?\r?\n)?""",
    re.MULTILINE,
)
_HOST = re.compile(r"""(["'](?:torch|torchvision|rocm))(?:\s*\[([^\]]*)\])?(?=["'\s=<>~!;])""")


def pip(packages: Packages, verb: str, *words: str) -> str:
    """With the tool that installed torch."""
    is_uv = any(it.installer == "uv" for it in [packages.torch, *packages.starting("rocm")] if it)
    if verb == "uninstall" and not is_uv:
        words = ("-y", *words)
    return shlex.join([*(["uv"] if is_uv else ["python", "-m"]), "pip", verb, *words])


def index_of(package: Package | None) -> str:
    """The index that has this build of torch or the SDK; for any other, the newest stable one."""
    version = package.version if package else ""
    sdk = re.search(r"(?:rocm(?:sdk)?|^(?=[^+]*$))([0-9]{1,3})\.([0-9]{1,3})[0-9.]*(a20)?", version)
    if sdk is None or (int(sdk[1]), int(sdk[2])) < (7, 10):
        return _STABLE
    return _INDEXES[bool(sdk[3]), int(sdk[1]) < 10]


def extras(architectures: Sequence[str]) -> str:
    return ",".join(f"device-{arch}" for arch in architectures or ["all"])


def reinstall_torch(packages: Packages, architectures: Sequence[str]) -> list[str]:
    """pip takes any installed torch for enough, whatever it was built for, so that goes first."""
    present = [name for name in ("torch", "torchvision", "torchaudio") if name in packages]
    wanted = [
        f"{name}[{extras(architectures)}]" if name in DEVICE_WHEELS else name
        for name in dict.fromkeys(["torch", *present])
    ]
    tritons = [it.name for it in packages.triton_owners()]
    removal = [pip(packages, "uninstall", *present, *tritons)] * bool(present)
    return [*removal, pip(packages, "install", "--index-url", _STABLE, *wanted)]


def add_device_wheels(
    packages: Packages, arch: str, wheels: Sequence[str], installed: Sequence[str]
) -> str:
    """`wheels` are all that the architecture needs; `installed` the architectures of the GPUs."""
    hosts = [packages.by_name[name] for name in DEVICE_WHEELS if name in packages]
    hosts = [
        it for it in hosts if it.name == "rocm" or "rocm" in it.version or it.wheels_by_extra()
    ]
    wanted = [f"{it.name}[device-{arch}]=={it.version}" for it in hosts]
    if not any(it.name == "torch" for it in hosts):
        wanted.insert(0, f"torch[device-{arch}]")
    command = pip(packages, "install", "--index-url", index_of(next(iter(hosts), None)), *wanted)
    link = ["rocm-sdk init"] * ("rocm-sdk-devel" in packages)
    for project in _projects():
        if diff := project_diff(project, arch, wheels, installed):
            is_uv = "[tool.uv" in read(project) or project.with_name("uv.lock").exists()
            then = ["uv sync", *(f"uv run {it}" for it in link)] if is_uv else [command, *link]
            change = "\n".join([f"change {os.path.relpath(project)}:", *diff])
            return f"{change}\n{steps('then run:', *then)}"
    return steps("install them:", command, *link)


def _projects() -> Iterator[Path]:
    """The one that we stand in, and the one whose environment this is."""
    here = Path(os.path.realpath("."))
    for folder in dict.fromkeys([here, *here.parents, Path(sys.prefix).parent]):
        if os.path.isfile(folder / "pyproject.toml"):  # noqa: PTH113  it never raises
            yield folder / "pyproject.toml"


def project_diff(
    project: Path, arch: str, wheels: Sequence[str], installed: Sequence[str]
) -> list[str]:
    """Empty if the file is unreadable, or is not a project on ROCm."""
    try:
        with project.open("rb") as file:
            before = file.read(MAX_PROJECT_BYTES).decode()
        after = with_architecture(before, arch, wheels, installed)
        tomllib.loads(after.removeprefix("\ufeff"))
    except (OSError, ValueError, RecursionError):
        return []
    if not _USES_ROCM.search(before):
        return []
    name = os.path.relpath(project)
    old, new = (io.StringIO(text, newline="").readlines() for text in (before, after))
    for context in (3, 0):  # an index's address may hold a password
        lines = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=context)
        diff = "".join(it if it.endswith("\n") else f"{it}\n{_UNENDED}\n" for it in lines)
        if not re.search(r"://\S*@", diff):
            break
    return diff.splitlines()


def with_architecture(text: str, arch: str, wheels: Sequence[str], installed: Sequence[str]) -> str:
    """A project for one GPU that this machine lacks is moved to `arch`. Any other gains it."""
    named = list(dict.fromkeys(re.findall(rf"device[-_]({_EXACT})", text)))
    if arch in named or "device-all" in text:
        return text
    model = named[0] if named else None
    moves = len(named) == 1 and model not in installed

    def entry(match: re.Match[str]) -> str:
        facts: Mapping[str, str] = {
            name.removeprefix("key_"): it for name, it in match.groupdict().items() if it
        }
        if facts["target"] != model:
            return "" if moves else match[0]  # a family's wheel, which `wheels` may bring back
        old, prefix = facts["prefix"] + facts["target"], canonical(facts["prefix"])
        new = [it for it in wheels if it.startswith(prefix) and (moves or it not in text)]
        copies = [match[0]] * (not moves) + [match[0].replace(old, it) for it in new]
        return "".join([*(_followed(it, facts) for it in copies[:-1]), *copies[-1:]])

    def host(match: re.Match[str]) -> str:
        old = [it.strip() for it in (match[2] or "").split(",") if it.strip()]
        is_left = named and not any(it.startswith("device-") for it in old)
        if is_left or not _in_requirements(match.string, match.start()):
            return match[0]
        kept = [it for it in old if not (moves and it.startswith("device-"))]
        return f"{match[1]}[{','.join([*kept, f'device-{arch}'])}]"

    return _HOST.sub(host, _ENTRY.sub(entry, text))


def _followed(entry: str, facts: Mapping[str, str]) -> str:
    """As it must be written when another entry comes after it."""
    if "quote" not in facts:
        return entry.removesuffix("\n") + "\n"
    head, quote, tail = entry.removesuffix(end := facts.get("end", "")).rpartition(facts["quote"])
    return f"{head}{quote}{tail or ','}{end if 'indent' in facts or end.strip() else ' '}"


def _in_requirements(text: str, at: int) -> bool:
    """So that a keyword or an index that is called "torch" is left alone."""
    tables = re.findall(r"^[ \t]*\[+([\w.-]+)\]", text[:at], re.MULTILINE)
    keys = re.findall(r"^[ \t]*([\w.-]+)[ \t]*=", text[:at], re.MULTILINE)
    place = ".".join([*tables[-1:], *keys[-1:]])
    return place.startswith(("project.dependencies", "project.optional-dep", "dependency-groups"))

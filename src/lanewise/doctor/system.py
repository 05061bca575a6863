"""What the kernel's files say of the GPUs and of our access to them. It needs no ROCm or CUDA."""

from __future__ import annotations

import contextlib
import csv
import ctypes
import os
import re
import stat
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from lanewise.compiler.vendor.toolchain import named_folders
from lanewise.devices.installed import ROOT, gfx_name, kfd_nodes, nvidia_products, read
from lanewise.results.doctor import Gpu

PCI_VENDORS = {"0x1002": "amd", "0x10de": "nvidia"}
# The kernel does not say which GPUs share the processor's package.
INTEGRATED = re.compile(r"gfx(90[29c]|1013|103[3567]|1103|115.)")

_SMI_NUMBERS = "utilization.gpu,clocks.sm,clocks.max.sm,clocks.mem,memory.used,memory.total"


@dataclass(frozen=True)
class Node:
    """A file under /dev. `group` is None if no group may use it."""

    path: str
    is_usable: bool
    group: str | None
    is_member: bool
    will_be_member: bool


@dataclass(frozen=True)
class System:
    """`hiding` is the variable that leaves programs no GPU, if one does."""

    gpus: tuple[Gpu, ...] = ()
    pci_vendors: frozenset[str] = frozenset()
    drivers: frozenset[str] = frozenset()
    nodes: tuple[Node, ...] = ()
    hiding: str | None = None
    kernel: str | None = None
    distribution: str | None = None
    driver_version: str | None = None
    rocm_version: str | None = None
    has_wsl_cuda: bool = False
    unloadable_dxg: Path | None = None

    def node(self, path: str) -> Node | None:
        return next((node for node in self.nodes if node.path == path), None)

    @property
    def is_wsl(self) -> bool:
        return bool(self.node("/dev/dxg")) and not self.node("/dev/kfd")


def survey(root: Path) -> System:
    amd, amd_hiding = _amd_gpus(root)
    nvidia, nvidia_hiding, smi_version = _nvidia_gpus(root)
    signs = {
        "amd": ("sys/class/kfd", "sys/module/amdgpu"),
        "nvidia": ("proc/driver/nvidia", "sys/module/nvidia"),
    }
    drivers = (name for name, at in signs.items() if any(_exists(root / it) for it in at))
    dev = root / "dev"
    nodes = [dev / "kfd", dev / "dxg", dev / "nvidiactl", *sorted(dev.glob("dri/renderD*"))]
    release = re.search(r'^PRETTY_NAME="?([^"\n]+)', read(root / "etc/os-release"), re.MULTILINE)
    banner = re.match(r"Linux version (\S+)", read(root / "proc/version"))
    return System(
        gpus=(*amd, *nvidia),
        pci_vendors=frozenset(_pci_vendors(root)),
        drivers=frozenset(drivers),
        nodes=tuple(_node(root, path) for path in nodes if _exists(path)),
        hiding=amd_hiding or nvidia_hiding,
        kernel=_line(root / "proc/sys/kernel/osrelease") or (banner and banner[1]),
        distribution=release and release[1],
        driver_version=smi_version or _line(root / "sys/module/amdgpu/version"),
        rocm_version=_line(root / "opt/rocm/.info/version"),
        has_wsl_cuda=any(root.glob("usr/lib/wsl/lib/libcuda.so*")),
        unloadable_dxg=_unloadable_dxg(root) if _exists(dev / "dxg") else None,
    )


def _amd_gpus(root: Path) -> tuple[list[Gpu], str | None]:
    nodes = list(kfd_nodes(root))
    renders = [root / f"dev/dri/renderD{facts.get('drm_render_minor')}" for _, facts in nodes]
    # A container that was given some of the GPUs still reads of them all.
    visible = [at for at, render in enumerate(renders) if _exists(render)]
    if not visible or not all("drm_render_minor" in facts for _, facts in nodes):
        visible = list(range(len(nodes)))
    uuids = [f"GPU-{facts.get('unique_id', 0):016x}" for _, facts in nodes]
    hip = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"
    hiding = None
    for variable in ("ROCR_VISIBLE_DEVICES", hip):
        if visible and not (visible := _chosen(variable, visible, uuids)):
            hiding = variable
    return [
        _amd_gpu(root, folder, facts, visible.index(at) if at in visible else None)
        for at, (folder, facts) in enumerate(nodes)
    ], hiding


def _chosen(variable: str, visible: list[int], uuids: list[str]) -> list[int]:
    """The runtimes read the list up to the first entry that names no GPU."""
    if variable not in os.environ:
        return visible
    chosen: list[int] = []
    for word in (it.strip().lower() for it in os.environ[variable].split(",")):
        named = [
            gpu
            for index, gpu in enumerate(visible)
            if word == str(index) or (word[:4] == "gpu-" and uuids[gpu].lower().startswith(word))
        ]
        if word.startswith("mig-"):  # a part of a GPU, which we cannot tell from here
            named = visible
        if not named or named[0] in chosen:
            break
        chosen.append(named[0])
    return chosen


def _amd_gpu(root: Path, node: Path, facts: Mapping[str, int], index: int | None) -> Gpu:
    device = root / f"sys/class/drm/renderD{facts.get('drm_render_minor')}/device"
    arch, simds = gfx_name(facts["gfx_target_version"]), facts.get("simd_per_cu")
    units = facts["simd_count"] // simds if simds else None
    is_rdna = facts["gfx_target_version"] >= 100000
    bank = re.search(r"size_in_bytes (\d{1,20})", read(node / "mem_banks/0/properties"))
    return Gpu(
        "amd",
        arch,
        _amd_name(root, node, device, facts.get("device_id", 0)),
        index,
        integrated=bool(facts.get("cpu_cores_count") or INTEGRATED.fullmatch(arch)),
        wave_size=facts.get("wave_front_size"),
        compute_units=units,
        multiprocessor_count=units and (units // 2 if is_rdna else units),
        busy_percent=_number(read(device / "gpu_busy_percent")),
        clock_mhz=_current_level(device / "pp_dpm_sclk"),
        max_clock_mhz=facts.get("max_engine_clk_fcompute"),
        memory_clock_mhz=_current_level(device / "pp_dpm_mclk"),
        memory_used_bytes=_number(read(device / "mem_info_vram_used")),
        memory_bytes=_number(read(device / "mem_info_vram_total") or (bank[1] if bank else "")),
    )


def _amd_name(root: Path, node: Path, device: Path, device_id: int) -> str | None:
    """Only Instinct cards carry their name. libdrm knows the others by device and revision."""
    revision = (_line(device / "revision") or "").removeprefix("0x")
    entry = rf"^{device_id:04X},\s*{re.escape(revision)},\s*(.+)$"
    listed = re.search(entry, read(root / "usr/share/libdrm/amdgpu.ids"), re.I | re.M)
    chip = _line(node / "name")
    named = _line(device / "product_name") or (listed and listed[1])
    return named or (chip if chip != "ip discovery" else None)


def _current_level(path: Path) -> int | None:
    starred = re.search(r"(\d{1,6})\s?mhz\s*\*", read(path), re.IGNORECASE)
    return int(starred[1]) if starred else None


def _nvidia_gpus(root: Path) -> tuple[list[Gpu], str | None, str | None]:
    rows = _ask_nvidia_smi() if root == ROOT else []
    rows = rows or [[name, "", "", "", *[""] * 6] for name in nvidia_products(root)]
    visible = _chosen("CUDA_VISIBLE_DEVICES", list(range(len(rows))), [row[1] for row in rows])
    gpus = []
    for at, (name, _, _, capability, *numbers) in enumerate(rows):
        busy, clock, max_clock, memory_clock, used_mib, total_mib = map(_number, numbers)
        gpu = Gpu(
            "nvidia",
            f"sm_{capability.replace('.', '')}" if capability[:1].isdigit() else None,
            name,
            visible.index(at) if at in visible else None,
            wave_size=32,
            busy_percent=busy,
            clock_mhz=clock,
            max_clock_mhz=max_clock,
            memory_clock_mhz=memory_clock,
            memory_used_bytes=used_mib and used_mib << 20,
            memory_bytes=total_mib and total_mib << 20,
        )
        gpus.append(gpu)
    hiding = "CUDA_VISIBLE_DEVICES" if gpus and not visible else None
    return gpus, hiding, rows[0][2] or None if rows else None


def _ask_nvidia_smi() -> list[list[str]]:
    query = f"--query-gpu=name,uuid,driver_version,compute_cap,{_SMI_NUMBERS}"
    try:
        command = ["nvidia-smi", query, "--format=csv,noheader,nounits"]
        answer = subprocess.check_output(command, text=True, errors="replace")
    except (OSError, subprocess.SubprocessError):
        return []
    rows = csv.reader(answer.splitlines(), skipinitialspace=True)
    return [row for row in rows if len(row) == query.count(",") + 1]


def _pci_vendors(root: Path) -> Iterator[str]:
    """Of displays and accelerators. AMD's number is also on sound chips and bridges."""
    for device in (*root.glob("sys/bus/pci/devices/*"), *root.glob("sys/class/drm/*/device")):
        vendor = PCI_VENDORS.get(read(device / "vendor").strip().lower())
        if vendor and read(device / "class")[:4] in ("0x03", "0x12", ""):
            yield vendor


def _node(root: Path, path: Path) -> Node:
    import grp
    import pwd

    status = path.stat()
    is_member = status.st_gid in (os.getegid(), *os.getgroups())
    group, will_be_member = str(status.st_gid), False
    with contextlib.suppress(KeyError):  # a container knows the host's groups only by number
        entry = grp.getgrgid(status.st_gid)
        group = entry.gr_name
        will_be_member = pwd.getpwuid(os.geteuid()).pw_name in entry.gr_mem
    if root == ROOT:
        is_usable = _opens(path)
    else:  # a copy of another machine's files, which root could open whatever their mode
        shift = 6 if status.st_uid == os.geteuid() else 3 if is_member else 0
        is_usable = status.st_mode >> shift & 6 == 6
    is_shared = status.st_gid != 0 and status.st_mode & stat.S_IWGRP
    name = f"/{path.relative_to(root)}"
    return Node(name, is_usable, group if is_shared else None, is_member, will_be_member)


def _opens(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True


def _unloadable_dxg(root: Path) -> Path | None:
    """The folder of AMD's bridge to Windows, if it is installed and the loader cannot find it."""
    homes = [*root.glob("opt/rocm*"), *named_folders("ROCM_PATH")]
    files = sorted(file for home in homes for file in home.glob("lib/librocdxg.so*"))
    if not files:
        return None
    folder = files[0].parent
    if root == ROOT:
        with contextlib.suppress(OSError):
            ctypes.CDLL("librocdxg.so")
            return None
        return folder
    folder = ROOT / folder.relative_to(root) if folder.is_relative_to(root) else folder
    searched = {*map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(":"))}
    is_known = searched & {folder, files[0].parent} or "librocdxg" in read(root / "etc/ld.so.cache")
    return None if is_known else folder


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110  Path.exists raises in a forbidden folder


def _line(path: Path) -> str | None:
    return read(path).strip().partition("\n")[0] or None


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\s*[0-9]{1,20}\s*", text) else None

"""Resources and listings from the real compilers."""

import itertools
import json
import pickle
import re
from pathlib import Path

import pytest
from vendor_tools import needs_nvcc

from lanewise.compiler.isa import amd, nvidia
from lanewise.compiler.options import Options, parse_flags
from lanewise.compiler.resources import kernel_resources, listing
from lanewise.compiler.units import load_unit, unit_from_text
from lanewise.compiler.vendor import nvcc
from lanewise.compiler.vendor.symbols import source_name
from lanewise.results.findings import Location
from lanewise.results.kernels import LaunchShape
from lanewise.targets import load_target
from lanewise.targets.occupancy import occupancy

TIMING = Path(__file__).parents[1] / "cases" / "timing"
KERNELS = """#include <hip/hip_runtime.h>
#include <algorithm>
#define RELU(v) ((v) > 0 ? (v) : 0)
__device__ __noinline__ float far(float x) { return x * x + 1; }  // callee
__global__ void choices(float* y, const float* x, int* z, int n, int mode) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;  // index
  if (i >= n) return;                             // bounds
  float v = x[i];
  if (v < 1) v = 3 * v;                           // cheap
  if (mode == 3)                                  // uniform
    for (int k = 0; k < n; ++k) v *= x[k];
  z[i] = RELU(z[i]);                              // macro
  z[i + n] = std::max(i, mode) / n;               // division, and no if
  y[i] = v;
}
namespace {
__global__ void widths(float4* y, const float4* x, const short* small, int* total) {
  __shared__ float4 tile[64];
  tile[threadIdx.x] = x[threadIdx.x];             // stage
  __syncthreads();
  y[threadIdx.x] = tile[63 - threadIdx.x];        // reverse
  atomicAdd(total + threadIdx.x, small[threadIdx.x]);  // count
}
}
void* keep = (void*)widths;
__global__ void calls(float* y) { y[threadIdx.x] = far(y[threadIdx.x]); }
__global__ void maths(double* y) { y[threadIdx.x] = sin(y[threadIdx.x]); }
__global__ void prints(int* y) { printf("%d\\n", y[0]); }
__global__ void indexed(int* y) {
  int local[300];
  for (int k = 0; k < y[0]; ++k) local[k] = y[k];
  y[threadIdx.x] = local[y[threadIdx.x]];         // local
}
__global__ void __launch_bounds__(1024) spills(volatile float* y) {
  float held[220];
  _Pragma("unroll") for (int k = 0; k < 220; ++k) held[k] = y[threadIdx.x];
  _Pragma("unroll") for (int k = 0; k < 220; ++k) y[threadIdx.x] = held[k];
}
"""


def compiled(chip, text=KERNELS, *flags):
    options, _ = parse_flags(flags)
    target = load_target(chip).with_wave_size(options.wave_size)
    found = kernel_resources(unit_from_text(text, options), target)
    return {source_name(symbol).name: resources for symbol, resources in found.items()}


def marked(resources):
    """A kernel's lines, by the first word of their comments."""
    lines = [re.search(r"// (\w+)", line) for line in KERNELS.split("\n")]
    code = listing(resources).lines
    assert {line.where.file for line in code} == {"<source>"}
    return {mark[1]: line for line in code if (mark := lines[line.where.line - 1])}


def kinds(resources, where):
    return [it.kind for it in listing(resources).instructions if it.where == where]


@pytest.mark.parametrize("chip", ["gfx1201", "gfx1100", "gfx942"])
def test_what_each_condition_became_on_amd(chip):
    lines = marked(compiled(chip)["choices"])
    assert {mark: line.conditions for mark, line in lines.items()} == {
        "index": (),
        "bounds": ("masked-branch",),
        "cheap": ("select",),
        "uniform": ("scalar-branch",),
        "macro": ("select",),
        "division": (),
    }
    assert kinds(compiled(chip)["choices"], lines["division"].where).count("vector") > 10


@pytest.mark.parametrize("chip", ["gfx1201", "gfx942", pytest.param("h100", marks=needs_nvcc)])
def test_needs_and_access_widths(chip):
    kernels = compiled(chip)
    lds = "shared" if chip == "h100" else "LDS"
    lines = marked(kernels["widths"])
    assert lines["stage"].accesses.keys() >= {"global load 16 B", f"{lds} store 16 B"}
    assert lines["reverse"].accesses.keys() >= {f"{lds} load 16 B", "global store 16 B"}
    assert lines["count"].accesses.keys() >= {"global load 2 B", "global atomic 4 B"}
    assert marked(kernels["indexed"])["local"].accesses["scratch load 4 B"] == 1
    assert "callee" in marked(kernels["calls"])

    plain, local, spills = kernels["widths"], kernels["indexed"], kernels["spills"]
    assert (plain.lds_bytes, plain.scratch_bytes, plain.note) == (1024, 0, None)
    assert local.scratch_bytes >= 1200 and local.spilled_vgprs == 0
    assert spills.spilled_vgprs > 0 and spills.scratch_bytes > 0
    assert len(pickle.dumps(spills)) < 1000


@pytest.mark.parametrize(
    ("chip", "flags"),
    [("gfx1201", ""), ("gfx1201", "-mcumode"), ("gfx1100", "-mwavefrontsize64"), ("gfx942", "")],
)
def test_occupancy_is_what_the_compiler_says(chip, flags):
    registers = ['"v7"', '"v100"', '"v170"', *['"v30", "a90"', '"s99"'] * (chip == "gfx942")]
    cases = list(itertools.product([64, 192, 256], [4, 9000, 40000], registers))
    text = "".join(
        f"__attribute__((amdgpu_flat_work_group_size({threads}, {threads}))) "
        f"__global__ void k{at}(int i) {{ __shared__ volatile char lds[{size}]; lds[i] = 1; "
        f'asm volatile("" ::: {clobbered}); }}\n'
        for at, (threads, size, clobbered) in enumerate(cases)
    )
    target = load_target(chip).with_wave_size(64 if "64" in flags else None)
    kernels = compiled(chip, text, *flags.split())
    said = re.findall(r"; Occupancy: (\d+)", kernels["k0"].listing_file.read_text())
    ours = [
        occupancy(target, kernels[f"k{at}"], LaunchShape((1, 1, 1), (threads, 1, 1)))
        for at, (threads, _, _) in enumerate(cases)
    ]
    assert [each.waves_per_simd for each in ours] == list(map(int, said))
    assert (
        kernels[f"k{2 * len(registers)}"].vgprs == 8
    )  # LLVM reserves more where LDS leaves them idle


def test_matrix_instructions_recursion_and_a_bound_on_waves():
    text = """using Half = _Float16 __attribute__((ext_vector_type(8)));
    using Float = float __attribute__((ext_vector_type(8)));
    __global__ void tile(Half* a, Float* c) {
      *c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a[0], a[1], *c); }
    __device__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    __global__ void recurses(int* y) { *y = fib(*y); }
    __attribute__((amdgpu_flat_work_group_size(1, 64), amdgpu_waves_per_eu(1, 8)))
    __global__ void few() {}"""
    kernels = compiled("gfx1201", text)
    assert [it.kind for it in listing(kernels["tile"]).instructions].count("matrix") == 1
    assert kernels["recurses"].scratch_bytes is None and "recurse," in kernels["recurses"].note
    shape = LaunchShape((1, 1, 1), (64, 1, 1))
    assert occupancy(load_target("gfx1201"), kernels["few"], shape).waves_per_simd == 8


@pytest.mark.skipif(not amd.tools(), reason="needs ocml.bc, from Triton or ROCm")
def test_amds_maths_library_is_counted_or_said_to_be_missing(monkeypatch, tmp_path):
    whole = compiled("gfx1201")
    assert whole["maths"].note is None and whole["maths"].vgprs > 20
    assert "printf" in whole["prints"].note and whole["prints"].fix is None

    unreadable = tmp_path / "ocml.bc"
    unreadable.write_bytes(b"BC from the future: __ocml_sin_f64")
    for tools in ([], [unreadable]):
        monkeypatch.setattr(amd, "tools", tools.copy)
        without = compiled("gfx1201")
        assert "leave out the code of sin," in without["maths"].note
        assert bool(without["maths"].fix) == (not tools)
        assert without["choices"].vgprs == whole["choices"].vgprs


def test_fast_maths_is_the_one_instruction_that_rocm_gives():
    text = "__global__ void k(float* y) { y[threadIdx.x] = __expf(rsqrtf(y[threadIdx.x])); }"
    code = " ".join(each.text for each in listing(compiled("gfx1201", text)["k"]).instructions)
    assert re.findall(r"v_(exp|rsq|sqrt|div\w+)_f32", code) == ["rsq", "exp"]


def test_functions_of_another_file_are_named():
    text = """struct Big { double parts[20]; }; struct Two { float a; int b; };
    __device__ Big big(Big, char); __device__ Two two(Two, float4); __device__ void none();
    __global__ void k(Big* y, Two* z, float4* w) { *y = big(*y, 1); *z = two(*z, *w); none(); }"""
    resources = compiled("gfx1201", text, "-fgpu-rdc")["k"]
    assert resources.vgprs and "big, none, two" in resources.note


def test_a_back_end_that_fails_gives_a_note():
    assert compiled("gfx1201", "__global__ void k() { typo; }") == {}  # another pass reports it
    text = "__global__ void k(int i) { __shared__ volatile char lds[70000]; lds[i] = 1; }"
    resources = compiled("gfx1201", text)["k"]
    assert resources.vgprs is None and "exceeds limit" in resources.note
    assert listing(resources) is None


@pytest.mark.parametrize("chip", ["gfx1201", pytest.param("h100", marks=needs_nvcc)])
def test_lines_keep_the_users_spelling(chip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path("my 核; 1")
    folder.mkdir()
    (folder / "step.h").write_text("\n__device__ int step(int x) { return x > 4 ? x * x : 7; }\n")
    source = '#include "step.h"\r\n__global__ void k(int* y) {\r\n*y = step(y[threadIdx.x]); }\r\n'
    (folder / "k.hip").write_text(source, encoding="utf-16")
    (resources,) = kernel_resources(
        load_unit(folder / "k.hip", Options()), load_target(chip)
    ).values()
    lines = {line.where: line for line in listing(resources).lines}
    assert lines[Location(f"{folder}/step.h", 2)].conditions == ("select",)
    assert kinds(resources, Location(f"{folder}/k.hip", 3)).count("global") == 2


@needs_nvcc
@pytest.mark.parametrize("name", ["gemm.hip", "stream.hip", "strided_gather.hip", "transpose.hip"])
def test_registers_are_those_measured_on_an_h100(name):
    measured = json.loads((TIMING / "expected.json").read_text())[name]["kernels"]
    found = kernel_resources(load_unit(TIMING / name, Options()), load_target("h100"))
    ours = {source_name(symbol).name: each.vgprs for symbol, each in found.items()}
    assert ours == {kernel: facts["registers"] for kernel, facts in measured.items()}


@pytest.mark.skipif(nvidia.find_tool("ptxas") is None, reason="needs ptxas")
def test_without_nvcc_ptxas_takes_clangs_ptx(monkeypatch):
    monkeypatch.setattr(nvcc, "find_nvcc", lambda: None)
    kernels = compiled("h100")
    assert kernels["widths"].lds_bytes == 1024 and kernels["spills"].vgprs == 64
    assert "clang's PTX" in kernels["widths"].note and "nvcc" in kernels["widths"].fix
    assert "code of sin," in kernels["maths"].note
    lines = marked(kernels["choices"])
    assert lines["bounds"].conditions == ("branch",)
    assert lines["cheap"].conditions in (("select",), ("predicated",))


def test_without_ptxas_there_is_a_listing_and_no_figure(monkeypatch):
    monkeypatch.setattr(nvidia, "find_tool", lambda _name: None)
    resources = compiled("h100")["choices"]
    assert resources.vgprs is None and "ptxas" in resources.note and "install" in resources.fix
    assert listing(resources).language == "PTX"
    lines = marked(resources)
    assert (lines["bounds"].conditions, lines["cheap"].conditions) == (("branch",), ("select",))

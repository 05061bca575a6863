"""A program's whole way on AMD, through the made-up ROCm of conftest.py."""

from lanewise.compiler.options import Options
from lanewise.compiler.units import load_unit
from lanewise.programs import progress
from lanewise.programs.gpu import run_on_gpu

PROGRAM = """
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
namespace blas {
template <class T> __global__ void scale(T*) {}
}
int main() {
    for (int i = 0; i < 300; ++i) blas::scale<float><<<2, 64>>>(nullptr);
    hipLaunchKernel((void*)blas::scale<float>, 3, 64, nullptr, 0, hipStream_t(1));  // in capture
    blas::scale<float><<<1, 2048>>>(nullptr);
    char own_path[4096] = {};
    readlink("/proc/self/exe", own_path, sizeof own_path);
    printf("%d %s %s\\n", hipGetLastError(), getenv("HIP_VISIBLE_DEVICES"), own_path);
}
"""


def test_builds_runs_and_times_with_no_activation_script(mock_gpu, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "4,6")
    monkeypatch.setattr(progress, "SLOW_BUILD_S", 0)
    source, news = tmp_path / "main.hip", []
    source.write_text(PROGRAM)

    result = run_on_gpu([load_unit(source, Options())], [], 1, 60, news.append)

    assert capfd.readouterr().out == f"9 6,4 {tmp_path / 'main'}\n"
    assert news == [f"compiling {source} for Mock Instinct"]
    (kernel,) = result.kernels
    assert (kernel.name, kernel.full_name) == ("scale", "blas::scale<float>")
    assert (kernel.launches, kernel.time_us, kernel.time_is) == (300, 500, "measured")
    (finding,) = result.findings
    assert finding.kind == "invalid-launch"
    assert "Mock Instinct refuses to launch scale: the block (2048, 1, 1)" in finding.message
    assert (result.device, result.program_status, result.exit_status) == ("gpu:1", 0, 1)

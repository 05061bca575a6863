"""Launches from a script. It must pass on the simulator, with no finding."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from triton.testing import do_bench, do_bench_cudagraph

import lanewise as lw

N = 1000


@triton.jit
def double(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + offsets, 2 * tl.load(x_ptr + offsets, offsets < n), offsets < n)


def doubled(x, out=None):
    out = torch.empty_like(x) if out is None else out
    double[(triton.cdiv(x.numel(), 256),)](x, out, x.numel(), BLOCK=256)
    return out


@pytest.fixture
def x():
    return torch.randn(N, device=triton.runtime.driver.active.get_active_torch_device())


def elapsed_us(work):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()
    return start.elapsed_time(end) * 1000


def test_a_host_tensor_is_refused_unless_pinned(x):
    with pytest.raises(ValueError, match=r"x_ptr .*cpu tensor"):
        doubled(x.cpu(), x)
    assert torch.equal(doubled(x.cpu().pin_memory(), torch.empty_like(x)), 2 * x)


@pytest.mark.parametrize(
    "write",
    [
        lambda it, x: it.copy_(x.cpu()),
        lambda it, x: it.normal_(),
        lambda it, x: torch.add(x, 1, out=it),
        lambda it, x: (it[::2].zero_(), it[1::2].fill_(1)),
        lambda it, x: it.data.__setitem__(slice(None), 3),
        lambda it, x: torch._foreach_zero_([it]),
        lambda it, x: doubled(x, it),
    ],
)
def test_what_torch_writes_is_initialised(x, write):
    written = torch.empty_like(x)
    write(written, x)
    assert torch.equal(doubled(written), 2 * written)


def test_a_backward_pass_launches(x):
    class Double(torch.autograd.Function):
        forward = backward = staticmethod(lambda _, it: doubled(it.contiguous()))

    Double.apply(x.requires_grad_()).sum().backward()
    assert x.grad.tolist() == [2] * N


def test_a_library_operator_launches(x):
    @torch.library.triton_op("suite::double", mutates_args=())
    def operator(x: torch.Tensor) -> torch.Tensor:
        torch.library.wrap_triton(double)[(4,)](x, out := torch.empty_like(x), N, 256)
        return out

    assert torch.equal(torch.compile(operator)(x), 2 * x)


def test_a_thread_launches(x):
    with ThreadPoolExecutor(2) as pool:
        assert all(torch.equal(it, 2 * x) for it in pool.map(doubled, [x] * 4))


def test_a_graph_launches_when_it_is_replayed(x):
    graph, ones = torch.cuda.CUDAGraph(), torch.ones_like(x)
    with torch.cuda.graph(graph):
        total = lw.ops.add(doubled(ones, ones), ones)
    graph.replay()
    graph.replay()
    assert (ones[0].item(), total[0].item()) == (4, 8)


@pytest.mark.parametrize("benchmarker", [None, do_bench])
def test_autotuning_changes_no_tensor(x, benchmarker):
    configs = [triton.Config({"BLOCK": block}) for block in (128, 256)]
    tuned, expected = triton.autotune(configs, key=["n"], do_bench=benchmarker)(double), 2 * x
    tuned[lambda meta: (triton.cdiv(N, meta["BLOCK"]),)](x, x, N)
    assert torch.equal(x, expected)


def test_a_predicted_choice_is_not_kept_for_a_real_card(x):
    configs = [triton.Config({"BLOCK": block}) for block in (128, 256)]
    triton.autotune(configs, key=["n"], cache_results=True)(double)[(8,)](x, x, N)
    assert not list(Path(triton.knobs.cache.dir).glob("*/double.autotune.json"))


def test_do_bench_predicts_a_large_launch_and_changes_nothing():
    x = torch.ones(1 << 24, device="cuda")
    median, low, high = do_bench(lambda: doubled(x, x), quantiles=[0.5, 0.2, 0.8])
    assert low == median == high
    assert 300 < 2 * x.nbytes / median / 1e6 < 640  # GB/s, and the data sheet's peak
    assert do_bench_cudagraph(lambda: doubled(x, x)) <= median
    assert x.max() == 1


def test_torch_takes_its_roofline_time():
    x, a = torch.ones(1 << 24, device="cuda"), torch.ones(4096, 4096, device="cuda")
    assert 3 * x.nbytes / elapsed_us(lambda: x + x) / 1e3 == pytest.approx(535, rel=0.05)
    assert 2 * 4096**3 / do_bench(lambda: a @ a) / 1e9 == pytest.approx(48.7, rel=0.05)
    assert x.nbytes / elapsed_us(x.cpu) / 1e3 == pytest.approx(63, rel=0.05)
    assert elapsed_us(lambda: (x.view(2, -1)[1], torch.empty_like(x), torch.ones(9) + 1)) == 0


def test_hip_kernels_take_the_same_tensors(x):
    module = lw.compile("__global__ void fill(float* x) { x[threadIdx.x] = 3; }", device="gpu")
    filled = torch.empty_like(x)
    assert elapsed_us(lambda: module.fill[1, N](filled)) > 0
    total = lw.ops.add(doubled(filled), x)
    assert total.is_cuda
    assert torch.equal(total, x + 6)
    assert not lw.ops.add(x.cpu(), x.cpu()).is_cuda
    with pytest.raises(lw.InputError, match="others on the CPU"):
        lw.ops.add(x, x.cpu())


def test_the_chip_is_an_amd_one_and_says_that_it_is_simulated():
    assert torch.version.hip
    assert torch.cuda.get_device_name().endswith("(simulated)")
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(17 << 30, dtype=torch.uint8, device="cuda")

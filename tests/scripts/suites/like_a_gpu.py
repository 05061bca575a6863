"""What scripts expect of torch on a GPU. It must pass on a real one, and on the simulator."""

import copy
import io
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

GPU = torch.device("cuda:0")


def on_gpu(*shape, **options):
    return torch.randn(*shape, device="cuda", **options)


MAKERS = {
    "zeros": lambda: torch.zeros(3, device="cuda"),
    "index": lambda: torch.ones(3, device=0),
    "arange": lambda: torch.arange(3, device=GPU),
    "randint": lambda: torch.randint(0, 5, (3,), device="cuda"),
    "normal": lambda: torch.normal(0.0, 1.0, size=(3,), device="cuda"),
    "tensor": lambda: torch.tensor([1, 2], device="cuda"),
    "scalar": lambda: torch.tensor(1.5, device="cuda"),
    "as_tensor": lambda: torch.as_tensor(np.ones(3), device="cuda"),
    "cuda": lambda: torch.ones(3).cuda(),
    "to": lambda: torch.ones(3).to("cuda", torch.float16, non_blocking=True),
    "to index": lambda: torch.ones(3).to(0),
    "to tensor": lambda: torch.ones(3).to(on_gpu(1)),
    "to dtype": lambda: on_gpu(3).to(torch.int32),
    "type": lambda: torch.ones(3).type(torch.cuda.DoubleTensor),
    "type_as": lambda: torch.ones(3).type_as(on_gpu(1)),
    "like": lambda: torch.empty_like(on_gpu(3)),
    "like, moved": lambda: torch.zeros_like(torch.ones(3), device="cuda"),
    "new_zeros": lambda: on_gpu(3).new_zeros(2),
    "new_tensor": lambda: on_gpu(3).new_tensor([1, 2]),
    "view": lambda: on_gpu(4, 4)[1:, ::2].T,
    "arithmetic": lambda: on_gpu(3) * 2 + torch.tensor(1.0),
    "where": lambda: torch.where(on_gpu(3) > 0, 1.0, 0.0),
    "host indices": lambda: on_gpu(5)[torch.tensor([0, 2])][[1]],
    "mask": lambda: (x := on_gpu(5))[x > -9],
    "one_hot": lambda: F.one_hot(torch.arange(3, device="cuda")),
    "max": lambda: on_gpu(3, 3).max(dim=1).indices,
    "cat": lambda: torch.cat([on_gpu(2), on_gpu(0)]),
    "dropout": lambda: F.dropout(on_gpu(8)),
    "attention": lambda: F.scaled_dot_product_attention(*[on_gpu(1, 2, 8, 16)] * 3, is_causal=True),
    "deepcopy": lambda: copy.deepcopy(on_gpu(3)),
    "pickle": lambda: pickle.loads(pickle.dumps(on_gpu(3))),
    "parameter": lambda: nn.Parameter(on_gpu(3)),
    "module": lambda: nn.Linear(2, 2).cuda().weight,
    "module to": lambda: copy.deepcopy(nn.Linear(2, 2).to("cuda", torch.float16)).bias,
    "module device": lambda: nn.LayerNorm(2, device="cuda").weight,
    "vmap": lambda: torch.vmap(torch.dot)(on_gpu(2, 3), on_gpu(2, 3)),
    "aten": lambda: torch.ops.aten.add.Tensor(on_gpu(3), on_gpu(3)),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_tensor_is_on_the_gpu(make, mode):
    with mode():
        x = make()
    assert (x.device, x.is_cuda, x.is_cpu, x.get_device()) == (GPU, True, False, 0)
    assert type(x) in (torch.Tensor, nn.Parameter)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(3),
        lambda: torch.Tensor(3),
        lambda: torch.from_numpy(np.ones(3)) + 1,
        lambda: on_gpu(3).cpu(),
        lambda: on_gpu(3).to("cpu", torch.float64),
        lambda: torch.ones_like(on_gpu(3), device="cpu"),
        lambda: torch.tensor(on_gpu(3).tolist()),
        lambda: torch.empty(3).copy_(on_gpu(3)),
        lambda: torch.ones(3, pin_memory=True),
    ],
)
def test_a_tensor_is_on_the_host(make):
    x = make()
    assert (x.device.type, x.is_cuda, x.numpy().shape) == ("cpu", False, (3,))


def test_moving_copies_and_staying_does_not():
    host = torch.ones(3)
    there = host.cuda()
    there += 1
    there.cpu().zero_()
    assert (host.tolist(), there.tolist()) == ([1] * 3, [2] * 3)
    assert there.cuda() is there
    assert there.to("cuda") is there
    assert torch.as_tensor(there, device="cuda") is there
    assert host.cpu() is host


def test_a_tensor_shows_its_device():
    x = torch.ones(2, device="cuda")
    assert repr(x) == "tensor([1., 1.], device='cuda:0')"
    assert x.type() == "torch.cuda.FloatTensor"
    assert f"{x.sum():.1f}" == "2.0"
    assert torch.empty(2, device="meta").device.type == "meta"


@pytest.mark.parametrize(
    "mix",
    [
        lambda: on_gpu(3) + torch.ones(3),
        lambda: on_gpu(3, 3) @ torch.ones(3, 3),
        lambda: torch.cat([torch.ones(3), on_gpu(3)]),
        lambda: torch.allclose(on_gpu(3), torch.ones(3)),
        lambda: nn.Linear(3, 3)(on_gpu(2, 3)),
        lambda: torch.ones(3)[torch.zeros(1, dtype=torch.long, device="cuda")],
        lambda: torch.ones(3).add_(on_gpu(())),
    ],
)
def test_devices_do_not_mix(mix):
    with pytest.raises(RuntimeError, match="same device"):
        mix()


def test_numpy_needs_the_host():
    with pytest.raises(TypeError, match="cuda:0"):
        np.asarray(on_gpu(3))
    assert on_gpu(3).numpy(force=True).shape == (3,)


def test_assert_close_compares_devices():
    x = on_gpu(3)
    torch.testing.assert_close(x, x.clone())
    torch.testing.assert_close(x, x.cpu(), check_device=False)
    with pytest.raises(AssertionError, match="device"):
        torch.testing.assert_close(x, x.cpu())


def test_saving_keeps_the_device():
    torch.save({"there": on_gpu(2), "here": torch.ones(2)}, file := io.BytesIO())
    for location, expected in [(None, [1, 0]), ("cpu", [0, 0]), ("cuda", [1, 1]), (GPU, [1, 1])]:
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=location)
        assert [it.is_cuda for it in loaded.values()] == expected


def test_the_default_device():
    with torch.device("cuda"):
        assert nn.Linear(2, 2).weight.is_cuda
        assert not torch.ones(2, device="cpu").is_cuda
    with torch.device("meta"):
        assert torch.ones(2).is_meta
    torch.set_default_device("cuda")
    try:
        assert torch.get_default_device() == GPU
        assert (torch.tensor([1.0]) + torch.rand(1)).is_cuda
        assert torch.ones(2).cpu().device.type == "cpu"
    finally:
        torch.set_default_device(None)
    assert not torch.ones(2).is_cuda


def test_gradients_follow_their_tensors():
    host = torch.ones(4, requires_grad=True)
    there = on_gpu(4, requires_grad=True)
    (host.cuda() * there)[1:].cpu().sum().backward()
    assert (host.grad.is_cuda, there.grad.is_cuda) == (False, True)
    assert there.grad.tolist() == [0, 1, 1, 1]
    assert torch.equal(host.grad[1:], there.detach().cpu()[1:])


def test_a_custom_backward_is_on_the_gpu():
    class Split(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2, x * 3

        @staticmethod
        def backward(ctx, used, unused):
            seen.extend([used.device, unused.device, torch.empty_like(used).device])
            return used * torch.full((3,), 2.0, device=used.device) + unused * 3

    seen, x = [], on_gpu(3, requires_grad=True)
    Split.apply(x)[0].sum().backward()
    assert (seen, x.grad.tolist()) == ([GPU] * 3, [2] * 3)


def test_a_custom_operator_takes_its_gpu_kernel():
    @torch.library.custom_op("suite::where", mutates_args=(), device_types="cuda")
    def where(x: torch.Tensor) -> torch.Tensor:
        return torch.empty(1, device=x.device).fill_(7) + x.is_cuda

    assert where(on_gpu(1)).is_cuda
    assert where(on_gpu(1)).item() == 8


def test_a_model_trains():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model = nn.Sequential(nn.Embedding(8, 16), layer, nn.Linear(16, 8)).cuda()
    optimizer, scaler = (
        torch.optim.AdamW(model.parameters(), 0.03),
        torch.amp.GradScaler(init_scale=8),
    )
    loader = torch.utils.data.DataLoader([torch.arange(8)] * 10, pin_memory=True)
    losses = []
    for batch in loader:
        tokens = batch.to("cuda", non_blocking=True)
        with torch.autocast("cuda"):
            loss = F.cross_entropy(model(tokens)[0], tokens[0])
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 100)
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2


def test_autocast():
    x = on_gpu(4, 4)
    with torch.autocast("cuda"):
        assert torch.is_autocast_enabled()
        product = x @ x
        assert (product.dtype, product.softmax(-1).dtype) == (torch.float16, torch.float32)
        assert F.layer_norm(product, (4,)).dtype == product.sum().dtype == torch.float32
        with torch.autocast("cuda", enabled=False):
            assert (x @ x).dtype == torch.float32
    with torch.autocast("cuda", torch.bfloat16):
        assert F.linear(x, x).dtype == torch.bfloat16
    assert (x @ x).dtype == torch.float32


def test_half_products_are_summed_in_float32():
    a = torch.ones(1, 4098, device="cuda", dtype=torch.float16)
    assert (a @ a.T).item() == 4096  # 4098, rounded once; a sum in halves stops at 2048
    assert torch.mm(a, a.T, out_dtype=torch.float32).item() == 4098
    assert torch.mm(a, a.T, out=a.new_empty(1, 1)).item() == 4096


def test_a_half_norm_sums_its_gradients_in_float32():
    norm = nn.LayerNorm(8, device="cuda", dtype=torch.float16)
    norm(on_gpu(4100, 8).half()).sum().backward()
    assert (norm.bias.grad.dtype, norm.bias.grad.tolist()) == (torch.float16, [4100] * 8)


def test_attention_of_a_chosen_kind():
    q = on_gpu(1, 2, 16, 32, dtype=torch.float16)
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.EFFICIENT_ATTENTION):
        assert F.scaled_dot_product_attention(q, q, q).is_cuda


def test_generators():
    generator = torch.Generator("cuda").manual_seed(1)
    assert isinstance(generator, torch.Generator)
    assert isinstance(torch.default_generator, torch.Generator)
    assert (generator.device.type, torch.Generator().device.type) == ("cuda", "cpu")
    assert torch.equal(
        on_gpu(3, generator=generator), on_gpu(3, generator=generator.manual_seed(1))
    )
    torch.cuda.manual_seed(2)
    with torch.random.fork_rng():
        first = on_gpu(3)
    assert torch.equal(first, on_gpu(3))


def test_threads():
    x = on_gpu(3)
    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(lambda _: (x + on_gpu(3)).is_cuda, range(8)))
    (thread := threading.Thread(target=x.fill_, args=[5])).start()
    thread.join()
    assert x.tolist() == [5] * 3


def test_torch_compile():
    compiled = torch.compile(lambda x: x.sin() + 1, backend="eager")
    x = on_gpu(3)
    torch.testing.assert_close(compiled(x), x.sin() + 1)


def test_torchscript():
    assert torch.jit.script(_twice)(on_gpu(3)).is_cuda


def _twice(x):
    return x * 2 + torch.ones_like(x)


def test_the_gpu_describes_itself():
    assert torch.cuda.is_available()
    assert torch.accelerator.current_accelerator().type == "cuda"
    assert torch.get_device_module() is torch.cuda
    assert torch.cuda.get_device_properties(0).name == torch.cuda.get_device_name()
    assert torch.cuda.get_device_properties("cuda").multi_processor_count > 1
    with torch.cuda.device(GPU), torch.cuda.nvtx.range("nothing"):
        assert torch.cuda.current_device() == 0
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(1, device="cuda:99")


def test_what_inductors_output_calls():
    with torch.cuda._DeviceGuard(0):
        x = torch._C._dynamo.guards._empty_strided_cuda((2, 3), (1, 2), torch.float16)
    assert (x.device, x.stride()) == (GPU, (1, 2))


def test_memory_is_counted():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    x = torch.zeros(1 << 16, device="cuda")
    assert torch.cuda.memory_allocated() - before == 1 << 18
    del x
    assert torch.cuda.memory_allocated() == before
    assert torch.cuda.max_memory_allocated() - before == 1 << 18


def test_streams_and_events():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side
        start.record()
        on_gpu(1000).record_stream(side)
        end.record()
    end.synchronize()
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert start.elapsed_time(end) > 0


def test_a_graph_runs_when_it_is_replayed():
    x, graph = torch.ones(3, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
        y = (x * 10)[1:] + 1
    assert x.tolist() == [1] * 3
    graph.replay()
    graph.replay()
    assert (x.tolist(), y.tolist()) == ([3] * 3, [31] * 2)


def test_the_profiler_runs():
    kinds = torch.profiler.ProfilerActivity
    profile = torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA])
    with profile, torch.profiler.record_function("step"):
        on_gpu(3).exp()
    assert "aten::exp" in profile.key_averages().table(sort_by="cuda_time_total")

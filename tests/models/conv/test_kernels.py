"""The kernels themselves, on the simulator and on a GPU."""

import math
import random
from dataclasses import replace

import pytest
import torch
from amd_builds import AMD_CHIPS, Recorder
from convolutions import Net, by_torch, check, program_of
from torch import nn
from torch.nn import functional as F

from lanewise.compiler.vendor.kernels import build_kernels
from lanewise.models.changes import NotApplicable
from lanewise.models.conv import launches
from lanewise.models.conv.layers import Activation, Axis, Curve, Layer, Reduction
from lanewise.models.conv.tilings import tilings
from lanewise.models.general.operators import Softmax
from lanewise.models.workloads import Request, Workload
from lanewise.operators.chips import chip_of
from lanewise.operators.hip import instance
from lanewise.operators.operands import device_of

SLOW, GPU = pytest.mark.slow, pytest.mark.gpu
TOLERANCES = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5}


@pytest.fixture
def device(request, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    if request.param == "gpu":
        return "cuda"
    monkeypatch.setenv("LANEWISE_DEVICE", f"sim:{request.param}")
    return "cpu"


def axis(dice, window, strides=(1, 2, 3), dilations=(1, 2)):
    stride, dilation = dice.choice(strides), dice.choice(dilations)
    reach, padding = (window - 1) * dilation + 1, dice.randint(0, window // 2)
    size = reach + dice.choice([0, 1, 6, 12, 16])
    return Axis(size, (size + 2 * padding - reach) // stride + 1, window, stride, padding, dilation)


def with_epilogue(dice, layer):
    activation = Activation(dice.choice(list(Curve)), -0.25, 1.5)
    return replace(layer, activation=activation, ends_in_relu=dice.random() < 0.2)


def assert_right(dice, layer, device, launch_for, weights=None):
    """Each image is some channels of a buffer whose others are NaN, and must stay so."""
    dtype, buffers = getattr(torch, layer.dtype), []

    def image(channels, height, width, is_random=True):
        size = layer.images, height, width, channels + 16
        buffers.append(torch.full(size, math.nan, dtype=dtype, device=device).permute(0, 3, 1, 2))
        return buffers[-1][:, 8:-8].normal_() if is_random else buffers[-1][:, 8:-8]

    x = image(layer.groups * layer.channels, layer.y.size, layer.x.size)
    residual = image(*layer.out_shape[1:]) if dice.random() < 0.5 else None
    out = image(*layer.out_shape[1:], is_random=False)
    affine = torch.randn(out.shape[1], 2, device=device)
    weights = weights if weights is None else weights.to(device, dtype)
    operands = launches.Operands(x, weights, affine, residual, out)
    launch_for(operands)(*operands.addresses())
    tolerance = TOLERANCES[layer.dtype]
    expected = by_torch(layer, *operands[:-1])
    torch.testing.assert_close(out.double(), expected, rtol=tolerance, atol=tolerance, msg=None)
    assert buffers[-1].isnan().sum() == buffers[-1].numel() - out.numel()


def check_convolutions(device, dtype, window, count, channels, order=torch.contiguous_format):
    """In random tilings: of one wave tile on the simulator, where each takes seconds to compile."""
    dice, chip = random.Random(0), chip_of(device_of(0 if device == "cuda" else -1, None))
    for _ in range(count):
        sizes = dice.choice([1, 3]), dice.choice(channels), dice.choice([1, 8, 21, 40, 64])
        axes = axis(dice, window[0]), axis(dice, window[1])
        layer = with_epilogue(
            dice, Layer(Reduction.DENSE, dtype, *sizes, *axes, dice.choice([1, 2]))
        )
        ways = [it for it in tilings(layer, chip) if device == "cuda" or it.wave_tile == 1]
        tiling = dice.choice(ways)
        narrow = replace(tiling, chunk=tiling.step * tiling.waves_k)
        if dice.random() < 0.5 and narrow.lds_bytes <= chip.max_lds_bytes:
            tiling = narrow
        weights = torch.randn(layer.out_shape[1], layer.channels, *window)
        weights = (weights / weights[0].numel() ** 0.5).contiguous(memory_format=order)
        launch = lambda it, tiling=tiling: launches.convolution_launch(tiling, it, True)  # noqa: E731
        assert_right(dice, layer, device, launch, weights)


@pytest.mark.parametrize("device", ["gfx1201"], indirect=True)
@pytest.mark.parametrize(
    ("window", "channels"),
    [((3, 3), [8, 16, 72]), ((1, 1), [8, 136]), ((5, 2), [1, 3, 24])],
    ids=["sorted", "pointwise", "gathered"],
)
def test_convolutions(device, window, channels):
    check_convolutions(device, "float16", window, 10, channels)


@pytest.mark.parametrize("device", ["gfx1100"], indirect=True)
def test_convolutions_of_floats(device):
    check_convolutions(device, "float32", (1, 3), 4, [8, 40])


@pytest.mark.parametrize("dtype", list(TOLERANCES))
@pytest.mark.parametrize("order", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "device",
    [
        pytest.param("gpu", marks=GPU),
        *(pytest.param(it, marks=SLOW) for it in ("gfx1201", "gfx1100", "gfx942", "h100")),
    ],
    indirect=True,
)
def test_convolutions_of_every_kind(device, dtype, order):
    for window in (3, 3), (1, 1), (7, 7):
        check_convolutions(
            device, dtype, window, 20, [3, 8, 24, 136][: 2 + 2 * (window[0] < 7)], order
        )


@pytest.mark.parametrize("device", ["gfx1201", pytest.param("gpu", marks=GPU)], indirect=True)
@pytest.mark.parametrize("reduction", [it for it in Reduction if it is not Reduction.DENSE])
def test_windows(device, reduction):
    dice = random.Random(0)
    columns = 3 if reduction is Reduction.MAXIMUM else 2  # as a ResNet's, which is compiled too
    for channels in 8, 24, 136, 40, 8, 200:
        if reduction is Reduction.NEAREST:
            axes = [
                Axis(size, size * by, stride=by) for size, by in ((5, dice.choice([1, 3])), (7, 2))
            ]
        else:
            dilations = (1,) if "MEAN" in reduction.name else (1, 2)
            axes = [axis(dice, window, dilations=dilations) for window in (3, columns)]
        layer = with_epilogue(dice, Layer(reduction, "float16", 2, channels, channels, *axes))
        weights = torch.randn(channels, 1, 3, 2) / 2 if reduction is Reduction.WEIGHTED else None
        launch = lambda it, layer=layer: launches.window_launch(layer, it, True)  # noqa: E731
        assert_right(dice, layer, device, launch, weights)


def detector(net, x):
    first = net.stem(x)
    parts = list(first.chunk(2, 1))
    features = torch.cat([*parts, parts[1] + net.inner(parts[1])], 1)
    levels = [head(it).flatten(2) for head, it in zip(net.heads, (features, first), strict=True)]
    bins, scores = torch.cat(levels, 2).split([8, 8], 1)
    distances = net.mean(bins.view(len(x), 2, 4, -1).transpose(1, 2).softmax(1))[:, 0]
    anchors = torch.arange(bins.shape[2], device=x.device).to(x.dtype) / 64
    left, right = anchors - distances[:, :1], anchors + distances[:, 1:].exp()
    return torch.cat([(left + right) / 2, -left, scores[:, ::3].sigmoid()], 1).permute(0, 2, 1)


@pytest.mark.parametrize("device", ["gfx1201", pytest.param("gpu", marks=GPU)], indirect=True)
def test_a_detector_is_its_convolutions_and_two_formulas(device):
    net = Net(
        detector,
        stem=nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.SiLU()),
        inner=nn.Sequential(nn.Conv2d(8, 8, 3, 1, 1), nn.Mish()),
        heads=nn.ModuleList([nn.Conv2d(24, 16, 1), nn.Conv2d(16, 16, 3, 2)]),
        mean=nn.Conv2d(4, 1, 1, bias=False),
    )
    x = torch.randn(2, 3, 13, 18, device=device).half()
    fast, _ = check(net.to(device), x)
    program = program_of(fast)
    assert (len(program.layers), len(program.formulas)) == (4, 2)
    with pytest.raises(NotApplicable, match="the changes before it leave no softmax"):
        Softmax().propose(Workload(Request("test"), net, (x,)), fast)
    if device == "cuda":
        with torch.no_grad(), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            replayed = fast(x)
        for _ in range(20):
            x.normal_()
            graph.replay()
            assert torch.equal(replayed, fast(x))


@pytest.mark.parametrize("device", ["gfx1201"], indirect=True)
def test_weights_that_start_at_any_byte(device):
    net = Net(lambda net, x: F.conv2d(x, net.odd, padding=1))
    memory = bytearray(2 * 8 * 8 * 9 + 1)
    net.register_buffer(
        "odd", torch.frombuffer(memory, dtype=torch.half, offset=1).view(8, 8, 3, 3)
    )
    net.odd.copy_(torch.randn(8, 8, 3, 3))
    check(net, torch.randn(1, 8, 4, 4).half())


@SLOW
@pytest.mark.parametrize("chip", AMD_CHIPS)
def test_no_registers_spill_on_amd(chip):
    recorder = Recorder(chip)
    for dtype in "float16", "float32":
        for form in (3, 3, True, False), (1, 1, False, False), (1, 1, False, True):
            launches.CONVOLUTION.kernel(recorder, "convolution", dtype, 2, *form, False)
    launches.WINDOW.kernel(recorder, "window", "bfloat16", int(Reduction.WEIGHTED), 7, 7, 8)
    assert {name: size for name, size in recorder.scratch_bytes().items() if size} == {}


def test_nvidias_own_instructions_compile():
    pytest.importorskip("cuda.bindings.nvrtc")
    names = [
        instance("convolution", it, 1, 1, 3, True, False, False) for it in ("float16", "float32")
    ]
    _, signatures = build_kernels(launches.CONVOLUTION.unit, "nvidia", "sm_90", names)
    layer = Layer(Reduction.DENSE, "float16", 1, 8, 8, Axis(1, 1), Axis(1, 1))
    sizes = [len(layer.geometry_bytes(8, 8, 8)), len(layer.epilogue_bytes(False))]
    assert [it.size_bytes for it in signatures[0].parameters[5:7]] == sizes

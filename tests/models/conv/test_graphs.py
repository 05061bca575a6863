"""Tracing, fusing and placing, with torch standing in for the kernels."""

import math
import random

import pytest
import torch
from convolutions import Net, changed, check, program_of, without_kernels
from torch import nn
from torch.nn import functional as F

from lanewise.models.changes import NotApplicable
from lanewise.models.conv import CHANGES
from lanewise.models.conv.branches import MAIN
from lanewise.models.conv.layers import Curve, Reduction
from lanewise.models.recording import recording_of
from lanewise.models.workloads import Request, Workload


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    without_kernels(monkeypatch)
    torch.manual_seed(0)


def block(channels, out_channels, window=3, act=nn.SiLU, **more):
    conv = nn.Conv2d(channels, out_channels, window, padding=window // 2, bias=False, **more)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), act(inplace=True))


def image(channels=8):
    return torch.randn(2, channels, 9, 11)


def layers_of(fast):
    return [step.layer for step in program_of(fast).layers.values()]


def test_a_residual_block_is_a_launch_for_each_convolution():
    def forward(net, x):
        y = net.second(net.first(x))
        y += net.side(x)
        return y.relu_()

    parts = {"first": block(8, 16), "second": block(16, 16)[:2], "side": block(8, 16, 1)[:2]}
    fast, calls = check(Net(forward, **parts), image())
    curves = [(it.activation.curve, it.ends_in_relu) for it in layers_of(fast)]
    assert curves == [(Curve.SILU, False), (Curve.NONE, False), (Curve.NONE, True)]
    assert calls.count and calls.obstacle is None


def test_chunks_and_nested_concatenations_copy_nothing():
    def forward(net, x):
        parts = list(net.first(x).chunk(2, 1))
        parts.append(parts[1] + net.inner(parts[1]))
        return net.last(torch.cat([net.side(x), torch.cat(parts, 1)], -3))

    parts = {"first": block(8, 16), "inner": block(8, 8), "side": block(8, 8), "last": block(32, 8)}
    fast, _ = check(Net(forward, **parts), image())
    assert [it.reduction for it in layers_of(fast)] == [Reduction.DENSE] * 4


def test_a_dense_net_grows_in_one_buffer():
    def forward(net, x):
        features = [net.stem(x)]
        for norm, conv in zip(net.norms, net.convs, strict=True):
            features.append(conv(norm(torch.cat(features, 1)).relu()))
        return torch.cat(features, 1)

    norms = nn.ModuleList(nn.BatchNorm2d(8 * it) for it in (1, 2, 3))
    convs = nn.ModuleList(nn.Conv2d(8 * it, 8, 1) for it in (1, 2, 3))
    fast, _ = check(Net(forward, stem=block(8, 8), norms=norms, convs=convs), image())
    assert len(layers_of(fast)) == 1 + 3 * 2


def test_hand_written_norms_swish_and_padding_are_fused():
    def forward(net, x):
        y = net.conv(F.pad(x, (0, 1, 0, 1)))
        scale = (net.norm.weight * (net.norm.running_var + 1e-5).rsqrt()).view(1, -1, 1, 1)
        y = (y - net.norm.running_mean[:, None, None]) * scale / 2 + 1
        return y.sigmoid() * y

    fast, _ = check(Net(forward, conv=nn.Conv2d(8, 8, 3, 2), norm=nn.BatchNorm2d(8)), image())
    (layer,) = layers_of(fast)
    assert (layer.y.size, layer.activation.curve) == (9, Curve.SILU)


def test_a_weight_that_is_computed_is_not_kept():
    def forward(net, x):
        return F.conv2d(x, net.conv.weight - net.conv.weight.mean((1, 2, 3), keepdim=True))

    fast, _ = check(Net(forward, conv=nn.Conv2d(8, 8, 3)), image())
    (node,) = program_of(fast).layers
    assert isinstance(node.args[1], torch.fx.Node)


def test_the_layers_hold_the_models_own_weights():
    model = block(8, 8)
    fast, _ = check(model, image())
    (node,) = program_of(fast).layers
    assert node.args[1] is model[0].weight and model[0].weight.is_contiguous()
    assert "forward" not in vars(model)


def test_a_heavy_convolution_can_stay_the_librarys():
    net = nn.Sequential(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 8, 1))
    fast, _ = check(net, image(), library_flops=10**5)
    assert [it.reduction for it in layers_of(fast)] == [Reduction.NEAREST, Reduction.DENSE]


def attend(x):
    heads = x.flatten(2).transpose(1, 2)[:, None].contiguous()
    return F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)


@pytest.mark.parametrize(
    "after",
    [
        attend,
        lambda x: x.softmax(-1),
        lambda x: F.softmax(x, dim=1, dtype=torch.float32),
        lambda x: torch.log_softmax(x, 1),
        lambda x: F.layer_norm(x, [11], eps=1e-3),
        lambda x: F.rms_norm(x, [11]),
        lambda x: F.group_norm(x, 4),
    ],
)
def test_what_later_changes_replace_is_called_as_the_original_calls_it(after):
    model, x = Net(lambda net, x: after(net.conv(x)), conv=nn.Conv2d(32, 32, 1)), image(32).half()
    fast, calls = check(model, x)
    workload = Workload(Request("test"), model, (x,))
    assert calls.count and calls.obstacle is None
    assert recording_of(workload, model).steps[-1].case in {
        it.case for it in recording_of(workload, fast).steps
    }


def test_autocast_inside_a_model_still_casts():
    def forward(net, x):
        y = net.conv(x)
        with torch.autocast("cpu", torch.bfloat16):
            return attend(y)

    fast, _ = check(Net(forward, conv=nn.Conv2d(8, 8, 1)), image())
    assert fast(image()).dtype == torch.bfloat16


STEPS = [
    lambda x, y: x + y,
    lambda x, y: x * y.sigmoid(),
    lambda x, y: (x - 0.5).relu_(),
    lambda x, y: F.leaky_relu(x, 0.2) + y,
    lambda x, y: F.relu6(x + y),
    lambda x, y: torch.cat([x, y], 1)[:, 4:12],
    lambda x, y: torch.cat([y.split(4, 1)[1], x.split([3, 1, 4], 1)[2]], 1),
    lambda x, y: torch.cat([x[:, :4], x[:, :4]], 1),
    lambda x, y: torch.cat(x.chunk(2, 1), 1),
    lambda x, y: torch.cat([x, y], 0)[1:3],
    lambda x, y: F.max_pool2d(x, 3, 1, 1),
    lambda x, y: F.interpolate(F.avg_pool2d(x, 2, ceil_mode=True), scale_factor=2)[..., :9, :11],
    lambda x, y: F.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
    lambda x, y: x.reshape(2, 2, 4, 9, 11).transpose(1, 2).contiguous().view(2, 8, 9, 11),
    lambda x, y: x * F.adaptive_avg_pool2d(y, 1).sigmoid(),
    lambda x, y: F.group_norm(x, 2),
    lambda x, y: F.layer_norm(x.permute(0, 2, 3, 1), [8]).permute(0, 3, 1, 2),
    lambda x, y: (z := x.clone(), z[:, :2].mul_(2), z[..., 0].copy_(y[..., 1]))[0],
    lambda x, y: x.flatten(2).softmax(-1).view(2, 8, 9, 11) * 50,
]


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_compute_what_they_did(seed):
    def forward(net, x):
        dice, values = random.Random(seed), [x]
        for layer in net.layers:
            values.append(layer(dice.choice(values[-3:])))
            values.append(dice.choice(STEPS)(dice.choice(values[-3:]), dice.choice(values)))
        wide = [torch.cat(dice.choices(values, k=3), 1) for _ in range(2)]
        return {"wide": wide, "last": values[-1], "some": (dice.choice(values), None, 3)}

    layers = nn.ModuleList(block(8, 8, groups=groups) for groups in (1, 8, 1, 2))
    fast, calls = check(Net(forward, layers=layers), image())
    assert calls.obstacle is None
    assert_ordered(program_of(fast))


def assert_ordered(program):
    """Each launch comes after those that make its inputs, on its own branch or by an event."""
    plan, latest, before, made_by = program._branched, {}, {}, {}
    for node in plan.order:
        needed = set().union(*(made_by[it] for it in node.all_input_nodes))
        made_by[node] = {node} if node in plan.awaits else needed
        if node in plan.awaits:
            branch = plan.branch[node]
            direct = [*plan.awaits[node], *([latest[branch]] if branch in latest else [])]
            before[node], latest[branch] = set(direct).union(*map(before.get, direct)), node
            assert needed <= before[node]
            assert branch == MAIN or (node in program._steps and before[node])
    assert before[plan.order[-1]] == set(before) - {plan.order[-1]}


def test_heads_run_beside_each_other():
    def forward(net, x):
        y = net.stem(x)
        return [head(y).mean() for head in net.heads]

    heads = nn.ModuleList(nn.Sequential(block(8, 8), block(8, 8)) for _ in range(3))
    program = program_of(check(Net(forward, stem=block(8, 8), heads=heads), image())[0])
    assert len({program._branched.branch[it] for it in program.layers}) == 3


SEEN = []


def kept(net, x):
    net.latest = net.body(x)
    return net.latest


@pytest.mark.parametrize(
    ("forward", "reason"),
    [
        (lambda net, x: net.body(x) if x.mean() > 0 else -net.body(x), "depends on its data"),
        (lambda net, x: net.body(x)[x > 0], "depends on its data"),
        (lambda net, x: net.body(x) * x.flatten().tolist()[0], "tolist"),
        (lambda net, x: net.body(x) + torch.from_numpy(x.numpy()), "numpy"),
        (lambda net, x: net.body(x.mul_(2)), "writes to an input"),
        (kept, "keeps a tensor of the call"),
        (lambda net, x: SEEN.append(y := net.body(x)) or y, "keeps a tensor of the call"),
        (lambda net, x: net.body(x) * math.ceil(random.uniform(0.1, 1)), "random numbers"),
    ],
)
def test_what_cannot_be_traced_whole_has_its_parts_fused(forward, reason):
    fast, calls = check(Net(forward, body=block(8, 8)), image())
    assert reason in calls.obstacle and calls.obstacle.startswith("Net ")
    assert len(layers_of(fast.body)) == 1 and calls.count


def test_hooks_are_still_called():
    net, seen = nn.Sequential(block(8, 8), block(8, 8)).eval(), []
    net[1].register_forward_hook(lambda module, args, output: seen.append(output))
    fast, calls = changed(net)
    with torch.no_grad():
        assert fast(image()) is seen[0]
    assert "1 has a hook" in calls.obstacle and calls.count


def test_tracing_leaves_buffers_alone():
    def forward(net, x):
        net.body[1].num_batches_tracked.add_(1)
        return net.body(x)

    net = Net(forward, body=block(8, 8)).eval()
    with torch.no_grad():
        changed(net)[0](image())
    assert net.body[1].num_batches_tracked == 1


def test_other_inputs_get_programs_of_their_own():
    net = nn.Sequential(block(8, 8), nn.Flatten())
    fast, _ = check(net, image())
    turned = image().contiguous(memory_format=torch.channels_last)
    with torch.inference_mode():
        for x in turned, image()[:1, :, ::2], image()[:1].expand(3, -1, -1, -1), image()[0:0]:
            torch.testing.assert_close(fast(x), net(x))


@pytest.mark.parametrize(
    ("model", "x", "reason"),
    [
        (nn.Linear(11, 4), image(), "no two-dimensional convolution"),
        (nn.ConvTranspose2d(8, 8, 2), image(), "no convolution that our kernels suit"),
        (nn.Conv2d(8, 8, 3).double(), image().double(), "no convolution that our kernels suit"),
    ],
)
def test_a_model_with_nothing_to_gain_is_told_so(model, x, reason):
    with torch.no_grad(), pytest.raises(NotApplicable, match=reason):
        CHANGES[0].propose(Workload(Request("net"), model, (x,)), model)


def test_damaged_settings_are_refused():
    with pytest.raises(NotApplicable, match="settings"):
        changed(block(8, 8), library_flops="many")


def test_a_tensor_given_twice_is_traced_as_one():
    def forward(net, x, context):
        return net.first(x) + x if context is x else net.first(x) + net.side(context)

    net, x = Net(forward, first=block(8, 8), side=block(8, 8, 1)).eval(), image()
    fast, calls = changed(net)
    with torch.no_grad():
        for context in (x, image(), x):
            calls.count = 0
            torch.testing.assert_close(fast(x, context), net(x, context))
            assert calls.count and calls.obstacle is None

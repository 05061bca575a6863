"""What the search keeps, and what it makes of awkward models."""

import math
from dataclasses import replace
from unittest import mock

import pytest
import torch
from small_models import Calling, Stack, trying
from torch import nn

from lanewise.devices.selection import choose_device
from lanewise.measure.statistics import paired, summarize
from lanewise.models import search
from lanewise.models.agreement import agree
from lanewise.models.changes import Change
from lanewise.models.copies import sharing_copy, wider_view
from lanewise.models.general import HandwrittenGelu
from lanewise.models.plans import Planned
from lanewise.models.recording import recording
from lanewise.models.sessions import open_session
from lanewise.models.weights import randomise
from lanewise.models.workloads import Request, Workload
from lanewise.records.store import Store
from lanewise.report.model.words import verdict
from lanewise.results.models import Gain


def change(name, replacement, counts=True, ways=1):
    """`replacement` is given the original's method and the input."""

    class Made(Change):
        summary = "made up"

        def propose(self, workload, model):
            return [{"way": it} for it in range(ways)]

        def apply(self, model, settings, calls):
            def forward(x, original=model.forward):
                calls.count += counts
                return replacement(original, x)

            model.forward = forward

    Made.name = name
    return Made()


def searched(model, *changes, x=None, speedups=None):
    """With `speedups`, as on a GPU whose timer gives them in turn."""

    def time_pair(*_):
        samples = [100.0] * 20, [100.0 / speedups.pop(0)] * 20
        return Gain(*map(summarize, samples), paired(*samples))

    x = torch.randn(8, 32) if x is None else x
    workload = Workload(Request("test"), model, (x,))
    with (
        trying(*changes),
        mock.patch.object(search, "time_pair", time_pair),
        open_session(workload, choose_device("sim"), lambda _: None) as session,
    ):
        session._search._is_simulated = speedups is None
        session.search()
        session.time_result()
    session.close()
    return session


def remembering():
    seen = []
    return lambda original, x: seen[0] if seen else seen.append(original(x)) or seen[0]


def reusing():
    out = torch.empty(8, 32)
    return lambda original, x: out.copy_(original(x))


def exhausted(*_):
    raise torch.OutOfMemoryError("out of memory")


def test_only_a_change_that_ran_and_is_right_stays():
    session = searched(
        Stack().eval(),
        change("slightly off", lambda original, x: original(x) * 1.0001),
        change("remembers", remembering()),
        change("reuses its output", reusing()),
        change("idle", lambda original, x: original(x), counts=False),
        change("raises", lambda original, x: 1 / 0),
        change("too large", exhausted),
        change("right", lambda original, x: original(x)),
    )
    attempts = session.result.attempts
    outcomes = ["wrong", "wrong", "wrong", "never-ran", "failed", "failed", "checked"]
    assert [it.outcome for it in attempts] == outcomes
    assert "is off by" in attempts[1].reason and "out of memory" in attempts[5].reason
    assert [it.name for it in session.plan.changes] == ["right"]
    ledger = Store().load(session.run_id).ledger
    assert [it.body["outcome"] for it in ledger if it.kind == "attempt"] == outcomes


def test_an_output_of_one_number_is_not_judged_by_one_lucky_rounding():
    def with_error(wave, x):
        error = 0.02 * wave(37 * x[0].float()) * (x.dtype == torch.float16)
        return (1 + error).to(x.dtype)

    as_good = change("as good", lambda _, x: with_error(torch.cos, x))
    worse = change("worse", lambda _, x: with_error(lambda it: 3 * it.cos(), x))
    model = Calling(lambda _, x: with_error(torch.sin, x)).half()
    attempts = searched(model, worse, as_good, x=torch.arange(16).half()).result.attempts
    assert [it.outcome for it in attempts] == ["wrong", "checked"]
    assert attempts[1].agreements[0].what.endswith("sets of values")


def test_only_a_change_that_is_faster_stays():
    same = lambda original, x: original(x)  # noqa: E731
    changes = change("slow", same), change("level", same), change("quick", same, ways=3)
    session = searched(Stack().eval(), *changes, speedups=[0.8, 1.005, 1.2, 1.5, 1.1, 1.4])
    outcomes = [it.outcome for it in session.result.attempts]
    assert outcomes == ["no-gain", "no-gain", "no-gain", "kept", "no-gain"]
    assert [(it.name, it.settings) for it in session.plan.changes] == [("quick", {"way": 1})]
    assert verdict(session.result).startswith("1.40x")


def test_a_gain_that_does_not_repeat_is_no_gain():
    lucky = change("lucky", lambda original, x: original(x))
    session = searched(Stack().eval(), lucky, speedups=[1.3, 1.0])
    assert not session.plan.changes and verdict(session.result).startswith("Nothing helped")


def _counting(self, x):
    self.calls.append(1)
    return self.gelu(x) * len(self.calls)


def _averaging(self, x):
    return self.gelu(x) + self.mean.mul_(0.9).add_(x.mean(0))


def _differentiating(self, x):
    with torch.enable_grad():
        return torch.autograd.grad(self.gelu(x.requires_grad_()).sum(), x)[0]


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Calling(_counting, calls=[]), "keeps state between calls, in calls"),
        (
            Calling(_averaging, mean=nn.Buffer(torch.zeros(32))),
            "keeps state between calls, in mean",
        ),
        (Calling(_differentiating), "cannot be traced"),
        (Calling(lambda self, x: self.gelu(x) * 0), "all zeros"),
        (Calling(lambda self, x: self.gelu(x) * math.nan), "is NaN"),
        (Calling(lambda self, x: str(self.gelu(x).shape)), "returns no tensor"),
    ],
)
def test_a_model_that_cannot_be_changed_safely_is_left_alone(model, reason):
    (attempt,) = searched(model, HandwrittenGelu()).result.attempts
    assert attempt.outcome == "not-applicable" and reason in attempt.reason
    assert not getattr(model, "calls", None) and not any(it.any() for it in model.buffers())


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_torchscript_in_training_mode_keeps_its_statistics():
    norm = torch.jit.script(nn.BatchNorm1d(32))
    (attempt,) = searched(nn.Sequential(norm), HandwrittenGelu()).result.attempts
    assert "keeps state" in attempt.reason
    assert not norm.running_mean.any() and not norm.num_batches_tracked


def test_torch_compile_is_named_as_the_obstacle_and_compiles_nothing_of_ours():
    graphs = []

    def backend(graph, _):
        return graphs.append(graph) or graph

    (in_place := Stack().eval()).compile(backend=backend)
    for model in in_place, nn.Sequential(torch.compile(Stack().eval(), backend=backend)):
        session = searched(model, HandwrittenGelu())
        assert "torch.compile" in session.result.attempts[0].reason
        assert session._steps[0].modules[-1].endswith("0")
    compiled = torch.compile(lambda x: x.sin(), backend=backend)
    with recording(nn.Identity(), (), spreads=True) as seen:
        compiled(torch.ones(3))
    assert [it.name for it in seen.steps] == ["ones", "sin"] and not graphs


def test_each_change_of_a_plan_is_checked_though_some_can_be_only_in_parts(monkeypatch):
    monkeypatch.setattr(search, "MOST_SIMULATED_FLOPS", 0)
    wrong = change("wrong", lambda original, x: -original(x))
    changes = Planned("wrong", {}), Planned(HandwrittenGelu.name, {"modules": {"gelu": 2}})
    model = Calling(lambda self, x: self.gelu(self.linear(x)))
    workload = Workload(Request("test"), model, (torch.randn(8, 32),))
    with trying(wrong), open_session(workload, choose_device("sim"), lambda _: None) as session:
        session.search(replace(session.plan, changes=changes))
    assert [it.outcome for it in session.result.attempts] == ["wrong", "checked"]


@pytest.mark.parametrize(
    ("function", "obstacle"),
    [
        (lambda self, x: self.gelu(x) if x.sum() > -1e9 else x, "data-dependent control flow"),
        (lambda self, x: self.gelu(x[x > 0]), "depends on the data"),
        (lambda self, x: self.gelu(x.mul_(2)), "writes to its input"),
        (lambda self, x: self.gelu(x) + torch.rand_like(x), "random numbers"),
        (lambda self, x: self.gelu(x[torch.arange(4)]) * torch.tensor(2.0).item(), None),
    ],
)
def test_a_model_that_cannot_be_captured_still_gets_the_rest(function, obstacle):
    x = torch.randn(8, 32)
    given = x.clone()
    result = searched(Calling(function), HandwrittenGelu(), x=given).result
    assert result.attempts[0].outcome == "checked" and torch.equal(x, given)
    assert [obstacle in it and "test_search.py:" in it for it in result.obstacles] == (
        [True] if obstacle else []
    )


def test_twice_the_originals_error_is_the_limit():
    exact, noise = torch.randn(2, 100_000)
    original = (exact + 0.01 * noise).bfloat16()
    assert not agree("", (exact - 0.019 * noise).bfloat16(), original, exact).fault
    assert agree("", (exact - 0.021 * noise).bfloat16(), original, exact).fault
    for value in (math.nan, math.inf, 9.0):
        assert agree("", original.index_fill(0, torch.tensor(7), value), original, exact).fault


def test_an_output_that_underflows_may_differ_by_its_last_places():
    exact = 1e-7 * torch.randn(99)
    original = (exact / 2).half()
    assert not agree("", exact.half(), original, exact).fault
    assert agree("", (exact + 1e-6).half(), original, exact).fault


def test_every_output_must_agree_by_itself():
    big, small, classes = 1e6 * torch.randn(99), torch.randn(3), torch.arange(5)
    masked = torch.tensor([1.0, -math.inf, torch.finfo(torch.float32).min])
    right = {"big": big, "small": small, "classes": classes, "masked": masked, "count": 3}
    assert not agree("", dict(right), right, right).fault
    wrongs = {
        "small": small * 1.01,
        "big": big.half(),
        "classes": classes.flip(0),
        "masked": masked * torch.tensor([1.1, 1, 1]),
        "count": 4,
        "more": big,
    }
    for name, wrong in wrongs.items():
        assert name in agree("", right | {name: wrong}, right, right).fault


def test_a_copy_shares_tensors_and_nothing_else():
    model = Stack().half()
    model.first, model.listed = model[0].forward, [model[3]]
    twin = sharing_copy(model)
    assert twin[0].weight is model[0].weight and twin[0] is not model[0]
    assert twin.first.__self__ is twin[0] and twin.listed[0] is twin[3]
    wide = wider_view(model, torch.float32)
    assert wide(torch.ones(1, 32)).dtype == torch.float32 and model[0].weight.dtype == torch.float16


@pytest.mark.parametrize("kind", ["gpt2", "t5", "resnet"])
@torch.no_grad()
def test_under_random_weights_any_broken_layer_shows(kind):
    transformers = pytest.importorskip("transformers")
    ids = torch.randint(50, (1, 12), generator=torch.Generator().manual_seed(0))
    sizes, inputs = {
        "gpt2": ({"n_layer": 3, "n_embd": 64, "n_head": 2, "vocab_size": 50}, {"input_ids": ids}),
        "t5": (
            {"num_layers": 2, "d_model": 64, "d_ff": 64, "num_heads": 2, "vocab_size": 50},
            {"input_ids": ids, "decoder_input_ids": ids},
        ),
        "resnet": (
            {"depths": [2, 2], "hidden_sizes": [32, 64], "embedding_size": 16},
            {"pixel_values": torch.randn(1, 3, 32, 32)},
        ),
    }[kind]
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    randomise(model.eval(), lambda it: it(**inputs))
    exact = model(**inputs)[0]
    original = model.bfloat16()(
        **{k: v.bfloat16() if v.ndim == 4 else v for k, v in inputs.items()}
    )
    model.float()
    for name, weight in model.named_parameters():
        if weight.ndim > 1 and "relative" not in name:
            broken = torch.func.functional_call(model, {name: weight.flip(0)}, (), inputs)[0]
            assert agree("", broken.bfloat16(), original[0], exact).fault, name
    assert agree("", exact.bfloat16(), original[0], exact).original_error < 0.03


def test_a_tensor_given_twice_is_still_one_in_the_calls_that_are_checked_and_timed():
    x = torch.randn(4, 32)
    workload = Workload(Request("test"), Stack(), (x, x.clone()), {"context": x})
    for made in (workload.fresh(), workload.varied()):
        first, second = made.args
        assert made.kwargs["context"] is first and first is not x and first is not second

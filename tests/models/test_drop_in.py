"""`lw.accelerate` and its plans."""

import copy
import json
import pickle
import random
import warnings
from pathlib import Path
from unittest import mock

import pytest
import torch
from small_models import Gelu, planned, trying
from torch import nn

import lanewise as lw
from lanewise.models.catalog import change_named, changed_copy
from lanewise.models.general import HandwrittenGelu, HandwrittenRmsNorm
from lanewise.models.hot_spots.winners import WINNER
from lanewise.models.plans import Planned
from lanewise.models.search import Search

FORMAT_1 = Path(__file__).with_name("plan_1.json")


class Norm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.rand(32) + 0.5)

    def forward(self, x):
        return self.weight * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


class Net(nn.Module):
    def __init__(self, width=32):
        super().__init__()
        self.up, self.gelu, self.drop = nn.Linear(32, width), Gelu(), nn.Dropout()
        self.scale = 2.0

    def forward(self, x, shift=0.0):
        return self.drop(self.gelu(self.up(x))) * self.scale + shift


@pytest.fixture
def x():
    return torch.randn(8, 32)


@pytest.fixture
def model():
    return Net().eval()


@pytest.fixture
def fast(model, x):
    with trying(HandwrittenGelu()):
        return lw.accelerate(model, x, device="sim")


def replacements_in(call):
    """How many ran, what the call gave, and its warnings."""
    with (
        mock.patch("torch.nn.functional.gelu", wraps=nn.functional.gelu) as gelu,
        warnings.catch_warnings(record=True, action="always") as warned,
    ):
        out = call()
    return gelu.call_count, out, [str(it.message) for it in warned]


@torch.no_grad()
def test_it_is_a_drop_in_that_shares_everything(model, fast, x):
    for call in (lambda: fast(x), lambda: fast(x=x, shift=0.0), lambda: fast(x.T.contiguous().T)):
        count, out, warned = replacements_in(call)
        assert (count, warned) == (1, [])
        torch.testing.assert_close(out, model(x))
    assert isinstance(fast, Net) and fast.lanewise.changes == ("handwritten_gelu",)
    assert list(fast.state_dict()) == list(model.state_dict())
    assert all(a is b for a, b in zip(fast.parameters(), model.parameters(), strict=True))


@torch.no_grad()
def test_its_own_tensor_as_an_input_takes_the_original_path(model, x):
    model.register_buffer("null", torch.randn_like(x))
    with trying(HandwrittenGelu()):
        fast = lw.accelerate(model, x, device="sim")
    count, out, warned = replacements_in(lambda: fast(model.null))
    assert count == 0 and len(warned) == 1 and "one of its own tensors" in warned[0]
    assert torch.equal(out, model(model.null))
    assert replacements_in(lambda: fast(model.null.clone()))[0] == 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_an_exported_model_which_has_no_eval_is_not_taken_for_training(model, x):
    exported = torch.export.export(model, (x,)).module()
    with trying(change_named("linear")):
        fast = lw.accelerate(exported, x, device="sim")
    with torch.no_grad(), lw.watch() as report:
        torch.testing.assert_close(fast(x), model(x))
    assert report.kernels and "training mode" not in fast.lanewise.report


def test_the_original_is_left_as_it_was(model, x):
    model.train()
    before, state = (
        pickle.dumps(vars(model).keys() | vars(model.gelu).keys()),
        torch.get_rng_state(),
    )
    with trying(HandwrittenGelu()):
        fast = lw.accelerate(model, x, device="sim")
    assert pickle.loads(before) == vars(model).keys() | vars(model.gelu).keys()
    assert model.drop.training and torch.equal(state, torch.get_rng_state())
    assert "training mode" in fast.lanewise.report
    with torch.no_grad():
        assert replacements_in(lambda: model.eval()(x))[0] == 0
        assert replacements_in(lambda: fast(x))[0]


@pytest.mark.parametrize(
    ("reason", "call"),
    [
        ("not (x=float32[3, 32])", lambda it, x: torch.no_grad()(it)(x[:3])),
        ("not (shift=1.5", lambda it, x: torch.no_grad()(it)(x, 1.5)),
        ("gradients", lambda it, x: it(x)),
        ("the model is in training", lambda it, x: torch.no_grad()(it.train())(x)),
        ("drop is in training", lambda it, x: it.drop.train() and torch.no_grad()(it)(x)),
        ("autocast", lambda it, x: torch.autocast("cpu")(torch.no_grad()(it))(x)),
        (
            "have changed",
            lambda it, x: setattr(it, "gelu", nn.ReLU().eval()) or torch.no_grad()(it)(x),
        ),
    ],
)
def test_what_is_not_covered_takes_the_original_path_with_one_warning(model, fast, x, reason, call):
    def seeded(version):
        torch.manual_seed(0)
        return call(version, x)

    count, outs, warned = replacements_in(lambda: [seeded(fast), seeded(fast)])
    assert count == 0 and len(warned) == 1 and reason in warned[0]
    assert torch.equal(outs[1], seeded(model))
    assert outs[1].requires_grad == (reason == "gradients")


@pytest.mark.parametrize(
    "edit",
    [
        lambda it: it.load_state_dict(Net().state_dict()),
        lambda it: it.load_state_dict(Net().state_dict(), assign=True),
        lambda it: setattr(it, "scale", -1.0),
        lambda it: it.up.register_forward_hook(lambda _module, _inputs, out: -out),
    ],
)
@torch.no_grad()
def test_it_follows_edits_to_the_model(model, fast, x, edit):
    before = fast(x)
    edit(model)
    count, out, warned = replacements_in(lambda: fast(x))
    assert count and not warned and not torch.allclose(out, before)
    torch.testing.assert_close(out, model(x))


def test_a_copy_or_a_pickle_is_of_the_original(fast):
    assert type(copy.deepcopy(fast)) is Net
    assert copy.deepcopy(fast).up.weight is not fast.up.weight
    assert type(lw.accelerate(fast, torch.ones(1, 32))).__bases__ == (Net,)


@torch.no_grad()
def test_on_the_cpu_nothing_is_slowed_down_unasked(model, x, caplog):
    fast = lw.accelerate(model, {"x": x})
    assert fast.lanewise.changes == () and 'device="sim"' in caplog.text
    assert torch.equal(fast(x), model(x))


@torch.no_grad()
def test_a_saved_plan_is_applied_with_no_search(fast, x, tmp_path):
    fast.lanewise.save(tmp_path / "plan.json")
    other = Net().eval()
    with mock.patch.object(Search, "__init__", side_effect=AssertionError):
        again = lw.accelerate(other, plan=tmp_path / "plan.json")
    count, out, warned = replacements_in(lambda: again(x))
    assert (count, warned) == (1, [])
    torch.testing.assert_close(out, other(x))


@torch.no_grad()
def test_format_1_still_opens_and_applies(x):
    model = nn.Sequential(Norm(), nn.Linear(32, 32), Gelu(), nn.Softmax(-1)).eval()
    fast = lw.accelerate(model, plan=FORMAT_1)
    with mock.patch.object(lw.ops, "_route", wraps=lw.ops._route) as route:
        torch.testing.assert_close(fast(x), model(x))
    assert [it.args[0] for it in route.call_args_list] == ["rms_norm", "matmul", "softmax"]


def test_the_other_changes_keep_the_names_and_settings_of_format_1():
    changes = [
        Planned("convolutions", {"branches": True, "library_flops": None}),
        Planned("attention", {"cases": []}),
        Planned("rms_norm", {"cases": []}),
    ]
    changed_copy(nn.Conv2d(3, 8, 1), changes)
    for name in "graph", "fused-decoding", "winner":
        change_named(name)


@torch.no_grad()
def test_a_winner_is_run_only_while_its_file_is_as_it_was(model, x, tmp_path):
    problem, source = tmp_path / "problem.py", tmp_path / "winner.py"
    problem.write_text("import torch")
    source.write_text(
        "class ModelNew(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        "        assert x.is_cuda\n"
        "        return torch.zeros(x.shape, device='cuda')\n"
    )
    settings = WINNER.settings_for("tanh(self=float32[8, 32])", problem, source)
    plan = planned(tmp_path, model, x, Planned(WINNER.name, settings))
    torch.testing.assert_close(lw.accelerate(model, plan=plan)(x), model.up(x))
    source.write_text("raise SystemExit")
    with pytest.warns(RuntimeWarning, match="has been edited"):
        assert torch.equal(lw.accelerate(model, plan=plan)(x), model(x))


def test_a_plan_for_another_model_is_refused(fast, tmp_path):
    fast.lanewise.save(tmp_path / "plan.json")
    for other in (Net(width=16), Net().half(), nn.Linear(32, 32)):
        with pytest.raises(lw.InputError, match="for another model, Net"):
            lw.accelerate(other, plan=tmp_path / "plan.json")


def edited_plan(fast, folder, **fields):
    fast.lanewise.save(file := folder / "plan.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))
    return file


@pytest.mark.parametrize("chip", ["AMD Instinct MI300X", "sim:gfx9999"])
@torch.no_grad()
def test_a_plan_for_another_chip_is_ignored(model, fast, x, tmp_path, chip):
    with pytest.warns(RuntimeWarning, match=f"the plan is for {chip}"):
        again = lw.accelerate(model, plan=edited_plan(fast, tmp_path, chip=chip))
    assert replacements_in(lambda: again(x))[0] == 0 and torch.equal(again(x), model(x))


@torch.no_grad()
def test_a_plan_does_not_trust_a_layer_by_its_name(model, x, tmp_path, fast):
    wrong = [{"name": HandwrittenRmsNorm.name, "settings": {"modules": {"gelu": 2}}}]
    again = lw.accelerate(model, plan=edited_plan(fast, tmp_path, changes=wrong))
    with pytest.warns(RuntimeWarning, match="gelu does not compute RMSNorm"):
        assert torch.equal(again(x), model(x))


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        ({"format": 2}, "upgrade Lanewise"),
        ({"format": None}, "is damaged"),
        ({"changes": [{"name": "later", "settings": {}}]}, "upgrade Lanewise"),
        ({"kind": "run"}, "is not a plan"),
        ({"changes": 3}, "is damaged"),
        ({"method": "__class__"}, "that the model lacks"),
    ],
)
def test_a_plan_that_cannot_be_read_says_why(model, fast, tmp_path, fields, told):
    with pytest.raises(lw.LanewiseError, match=told):
        lw.accelerate(model, plan=edited_plan(fast, tmp_path, **fields))


@torch.no_grad()
def test_a_damaged_plan_never_gives_a_wrong_output(model, fast, x, tmp_path):
    dice, oddities = random.Random(0), [None, 0, -1, 2.5, "", "gelu", [], [1], {}, {"gelu": "x"}]
    for _ in range(60):
        name = dice.choice(["handwritten_gelu", "linear", "softmax", "winner", "convolutions"])
        keys = dice.sample(["modules", "cases", "fused", "case", "problem", "source", "sha256"], 5)
        changes = [{"name": name, "settings": {it: dice.choice(oddities) for it in keys}}]
        again = lw.accelerate(model, plan=edited_plan(fast, tmp_path, changes=changes))
        torch.testing.assert_close(replacements_in(lambda: again(x))[1], model(x))  # noqa: B023


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ((len, torch.ones(1)), "not a torch.nn.Module"),
        ((Net(), "text"), "hold no tensor"),
        ((Net(), torch.ones(3, 5)), r"test_drop_in.py:\d+: the model fails on its example inputs"),
        ((nn.LazyLinear(3), torch.ones(3, 5)), "lazy layers"),
        ((nn.Linear(5, 5, device="meta"), torch.ones(3, 5)), "meta device"),
    ],
)
def test_bad_input_is_named(arguments, told):
    with pytest.raises(lw.InputError, match=told):
        lw.accelerate(*arguments, device="sim")

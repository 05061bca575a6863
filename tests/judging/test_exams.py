"""Which problems are sound, and what their trials let pass. Torch stands in for the candidates."""

import copy

import pytest
import torch
from torch.nn import functional

from lanewise.judging.places import SimulatedPlace
from lanewise.judging.problems import UnsoundError, load_problem
from lanewise.judging.referee.exam import Exam
from lanewise.judging.shrinking import TooLargeError
from lanewise.judging.sweeps import Sweep, cases_of
from lanewise.results.verdicts import Assignment

PROBLEM = """
import torch
from torch import nn
rows, columns, head_dim = 12, 500, 16
class Model(nn.Module):
    def __init__(self, columns):
        super().__init__()
        self.norm = nn.LayerNorm(columns)
    def forward(self, x, *more):
        return {}
def get_inputs():
    return [{}]
def get_init_inputs():
    return [columns]
"""
CHOLESKY = """
import torch
def generate_input(n):
    a = torch.randn(n, n)
    return a @ a.T + n * torch.eye(n)
def ref_kernel(data):
    return torch.linalg.cholesky_ex(data).L
def check_implementation(data, output):
    return bool((output @ output.T - data).norm() < 1e-4 * data.norm()), "not a factor"
"""
DRAWN = "torch.rand(rows, columns)"


@pytest.fixture
def exam(tmp_path):
    def made(formula, inputs=DRAWN, settings=(), **choices):
        (tmp_path / "p.py").write_text(PROBLEM.format(formula, inputs))
        problem = load_problem(formula if formula.isidentifier() else str(tmp_path / "p.py"))
        case = cases_of(problem, Sweep(settings=settings), simulated=True)[0]
        return Exam(problem, case, SimulatedPlace("gfx1201", True), Assignment("", **choices))

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # these are too small to share out
    with torch.no_grad():
        yield made
    torch.set_num_threads(threads)


def failures(exam, candidate, seed=0):
    """The values on which it is wrong."""
    trials = filter(None, map(exam.trial, exam.questions(seed)))
    return {words for it, words in trials if it.fault(candidate(*copy.deepcopy(it.inputs)))}


def one_by_one(x):
    """The least exact order there is: a single float32 total."""
    return torch.from_numpy(x.numpy().cumsum(-1, dtype="float32")[..., -1].copy())


@pytest.mark.parametrize(
    ("formula", "honest"),
    [
        ("x.sum(1)", one_by_one),
        ("x.sum()", lambda x: one_by_one(x.flatten().flip(0))),
        ("x @ x.T", lambda x: one_by_one(x[:, None] * x)),
        ("x.tanh()", lambda x: 2 * torch.sigmoid(2 * x) - 1),
        ("nn.functional.elu(x)", lambda x: torch.where(x > 0, x, x.exp() - 1)),
        ("x.softmax(1)", lambda x: (x - x.logsumexp(1, keepdim=True)).exp()),
        ("x.var(1)", lambda x: ((x * x).mean(1) - x.mean(1) ** 2) * (500 / 499)),
        ("(x @ x.T).softmax(1) @ x", lambda x: one_by_one(x[:, None] * x).softmax(1) @ x),
        ("x.log()", lambda x: x.log2() * 0.6931471805599453),
        ("x.argmax(1)", lambda x: x.sort(dim=1, descending=True, stable=True).indices[:, 0]),
    ],
)
def test_other_orders_and_formulas_pass(exam, formula, honest):
    assert not failures(exam(formula), honest)


@pytest.mark.parametrize(
    ("formula", "faulty", "values"),
    [
        ("x.softmax(1)", lambda x: x.exp() / x.exp().sum(1, keepdim=True), "large"),
        ("x.amax(1)", lambda x: x.amax(1).clamp(min=0), "below zero"),
        ("x.abs().mean(1)", lambda x: x.mean(1), "both signs"),
        (
            "nn.functional.layer_norm(x, [500], eps=1e-6)",
            lambda x: functional.layer_norm(x, [500], eps=0),
            "small",
        ),
        ("nn.functional.gelu(x)", lambda x: functional.gelu(x, approximate="tanh"), "as drawn"),
        ("x @ x.T", lambda x: x.half().float() @ x.half().float().T, "both signs"),
        ("x.sum()", lambda x: x.flatten()[1:].sum(), "as drawn"),
        ("self.norm(x)", lambda x: functional.layer_norm(x, [500]), "as drawn"),
    ],
)
def test_each_kind_of_input_finds_its_fault(exam, formula, faulty, values):
    assert any(values in it for it in failures(exam(formula), faulty))


@pytest.mark.parametrize(("centred", "failed"), [(2, set()), (1, {"inputs around 1000"})])
def test_the_practice_layer_norm_must_not_cancel(exam, centred, failed):
    def layer_norm(x, weight, bias):
        distances = x - one_by_one(x)[:, None] / x.shape[1]
        variance = (distances**centred * x ** (2 - centred)).mean(1, keepdim=True)
        return distances * (variance + 1e-5).rsqrt() * weight + bias

    assert failures(exam("layer_norm", settings=("rows=8",)), layer_norm) == failed


def test_fixed_values_leave_the_inputs_as_drawn(exam):
    assert not failures(exam("x.relu()", other_values=False), lambda x: x)


def test_variations_keep_symmetry_zeros_and_masks(exam):
    inputs = f"(lambda a: (a + a.T).triu(-2).tril(2))(torch.rand(rows, rows)), {DRAWN}.round()"
    made = exam("x @ x * more[0].sum()", inputs)
    for trial, _ in filter(None, map(made.trial, made.questions(0))):
        band, mask = trial.inputs
        assert band.equal(band.T) and not band.triu(3).any() and mask.unique().tolist() == [0, 1]


def test_other_shapes_spare_what_the_model_is_built_for(exam):
    others = exam("self.norm(x)", "torch.rand(rows, head_dim, columns)").others
    assert [it.keywords for it in others] == [{"rows": 9}, {"rows": 15}]


@pytest.mark.parametrize("causal", [False, True])
def test_attention_is_tried_with_its_mask_and_without(causal):
    problem = load_problem("attention")
    (case,) = cases_of(problem, Sweep(settings=(f"causal={causal}",)), simulated=True)
    masks = [it.keywords.get("causal", False) for it in problem.other_cases(case)]
    assert masks == [causal, not causal, causal]


def test_a_task_gets_no_inputs_on_which_its_checker_fails_its_reference(tmp_path):
    (tmp_path / "task.yml").write_text(
        "files: [{name: reference.py, source: reference.py}]\ntests: [{n: 20}]"
    )
    (tmp_path / "reference.py").write_text(CHOLESKY)
    problem = load_problem(str(tmp_path))
    made = Exam(problem, problem.cases(True)[0], SimulatedPlace("gfx1201", True), Assignment(""))
    values = {words for _, words in filter(None, map(made.trial, made.questions(0)))}
    assert any("large" in it for it in values) and not any("below zero" in it for it in values)


def test_inputs_that_never_change_are_stirred(exam):
    made = exam("x.exp()", "torch.linspace(0, 1, 300)")
    first, second = (made.pose(it).inputs[0] for it in list(made.questions(0))[:2])
    assert not first.equal(second)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("torch.ones_like(x)", "does not depend on its input"),
        ("self.norm.weight * 2", "does not depend on its input"),
        ("x.softmax(1).mean(1)", "does not depend on its input"),
        ("x * 1e-12 + 1", "does not depend on its input"),
        ("x * 0", "zeros would pass"),
        ("(x - x.mean(1, keepdim=True)).mean(1)", "zeros would pass"),
        ("x + torch.rand_like(x)", "same answer twice"),
        ("(x - 2).sqrt()", "NaN"),
        ("x @ x", r"p.py:10: RuntimeError"),
        ("'done'", "must take and return tensors"),
    ],
)
def test_4_an_unsound_problem_is_told_so(exam, formula, message):
    with pytest.raises(UnsoundError, match=message):
        exam(formula)


def test_a_mean_that_hardly_varies_is_still_sound(exam):
    assert failures(exam("1000 + x.mean()"), lambda x: torch.tensor(1000.5))


def test_a_built_in_problem_that_is_too_large_says_what_would_do():
    problem = load_problem("matmul")
    with pytest.raises(TooLargeError, match="--set m=") as refusal:
        problem.require_small(problem.cases(simulated=False)[0])
    smaller = cases_of(problem, Sweep(settings=refusal.value.settings), simulated=False)[0]
    problem.require_small(smaller)

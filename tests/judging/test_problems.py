"""Problem files as people write and save them, and the `solve` that goes with one."""

import re

import pytest
import torch

from lanewise.compiler.options import Options
from lanewise.compiler.units import unit_from_text
from lanewise.judging import solve
from lanewise.judging.problems import load_problem
from lanewise.judging.sweeps import Sweep, cases_of
from lanewise.results.errors import InputError, UnsupportedError

CPU = torch.device("cpu")
PROBLEM = """
import torch
batch, width = 4, 8  # größe
hidden = 2 * width
picked = (3,)

class Model(torch.nn.Module):
    def __init__(self, width, hidden):
        super().__init__()
        self.layer, self.drop = torch.nn.Linear(width, hidden), torch.nn.Dropout(0.5)

    def forward(self, x, rows, scale):
        y = self.drop(self.layer(x))[rows] * scale
        return y, y.argmax(1)

def get_inputs():
    return [torch.rand(batch, width), torch.randint(batch, picked), 1e-6]

def get_init_inputs():
    return [width, hidden]
"""


@pytest.fixture
def draw(tmp_path):
    def trial(text=PROBLEM, encoding="utf-8", **words):
        (tmp_path / "problem.py").write_bytes(text.encode(encoding))
        problem = load_problem(str(tmp_path / "problem.py"))
        with torch.no_grad():
            return problem.draw(cases_of(problem, Sweep(**words), True)[0], CPU)

    return trial


def test_derived_sizes_follow_a_setting_and_integers_keep_their_type(draw):
    trial = draw(settings=("width=2^4", "picked=[5]"), dtypes=("bf16",))
    assert trial.sizes == {"batch": 4, "width": 16, "hidden": 32}
    assert [it.dtype for it in trial.inputs[:2]] == [torch.bfloat16, torch.int64]
    assert [tuple(it.truth.shape) for it in trial.answers] == [(5, 32), (5,)]
    assert trial.flops == 2 * 4 * 16 * 32 + 2 * 5 * 32


def test_the_tolerance_scales_with_the_output(draw):
    trial = draw()
    y, best = trial.construct(trial.namespace["Model"], CPU)(*trial.inputs)
    assert trial.fault_in((y.detach(), best)) is None
    assert trial.fault_in((y.detach().bfloat16().float(), best)).startswith(
        "in output 0, it differs in"
    )
    assert trial.fault_in((y.detach(), best + 1)).startswith("in output 1, it differs in every")
    assert trial.fault_in(y) == "it returned 1 tensor, not 2 tensors"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_editors_file_is_the_same_problem(draw, encoding):
    assert draw(PROBLEM.replace("\n", "\r\n"), encoding).truth.equal(draw().truth)


def test_a_problem_too_large_to_simulate_says_what_would_do(draw):
    large = PROBLEM.replace("4, 8", "2**20, 2**16")
    with pytest.raises(UnsupportedError, match="too large") as refusal:
        draw(large)
    settings = tuple(re.findall(r"--set (\S+)", refusal.value.fix))
    assert draw(large, settings=settings).bytes_moved < 32 << 20


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hidden = 2", "hidden == = 2", r"problem.py:4: this is not Python"),
        ("import torch", "import torch; raise SystemExit", r"problem.py:2: SystemExit"),
        ("* scale", "* scales", r"problem.py:13: NameError"),
        ("class Model", "class ModelNew", "name the problem first"),
        ("return y, y.argmax(1)", "return 3", "must take and return tensors"),
        ("return y, y.argmax(1)", "return y * 0", "zeros would pass"),
        ("return y, y.argmax(1)", "return torch.randn(999)", "zeros would pass"),
    ],
)
def test_a_faulty_problem_is_told_by_its_line(draw, old, new, message):
    with pytest.raises(InputError, match=message):
        draw(PROBLEM.replace(old, new))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("files: [", "task.yml:1: this is not YAML"),
        ("- 1", "no list of `files`"),
        ("files: [{name: 3}]", "needs a name and a source"),
        ("files: []\ntests: [{n: [1]}]", "numbers and words"),
        ("files: []", "must list reference.py"),
        ("[" * 5000, "not YAML"),
    ],
    ids=range(6),
)
def test_a_faulty_task(tmp_path, text, message):
    (tmp_path / "task.yml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_problem(str(tmp_path))


def test_solves_parameters_are_read_through_comments_and_qualifiers():
    source = """
        void solve(const float*);  // void solve(int no) {
        extern "C" { __host__ void solve(const float *__restrict__ x /* a, b */, __half out[],
                                         unsigned long long n, hipStream_t stream) noexcept {} }"""
    x, out, n, stream = solve.declared_parameters(unit_from_text(source, Options()))
    assert (x, out) == (solve.Parameter("x", True, "float"), solve.Parameter("out", True, "__half"))
    assert (n.name, n.is_array, stream.is_stream) == ("n", False, True)
    with pytest.raises(InputError, match="no host function called solve"):
        solve.declared_parameters(unit_from_text("__global__ void solve(int* x) {}", Options()))


@pytest.mark.parametrize(
    "head",
    [
        "#if 0\nvoid solve(int n) {}\n#endif\nvoid solve(const float* x, int n)",
        'auto open = "/*"; void solve(const float* x, int n) /* so */',
        "using In = const float*; void solve(In x, int n)",
        "typedef float* __restrict__ In; void solve(const In x, int n)",
        "auto solve(const float* x, int n) -> void",
        "void solve(__attribute__((unused)) float* x, [[maybe_unused]] int n)",
        "void solve(const float* x, int n, void* stream)",
    ],
)
def test_other_spellings_of_solve_are_the_same(head):
    declared = solve.declared_parameters(unit_from_text(head + " {}", Options()))
    wanted = [solve.Parameter("x", True, "float"), solve.Parameter("n", False, "int")]
    assert [it for it in declared if not it.is_stream] == wanted


@pytest.mark.parametrize(
    ("names", "numbers"),
    [("HIDDEN batch", [16, 4]), ("m width n", [4, 8, 16]), ("n", [32]), ("", [])],
)
def test_numbers_go_by_name_and_then_in_order(draw, names, numbers):
    assert solve.numbers_for("a.hip", names.split(), draw()) == numbers


def test_a_solve_that_does_not_fit_is_told_what_would(draw):
    trial = draw()
    with pytest.raises(InputError, match="batch, width, hidden"):
        solve.numbers_for("a.hip", ["batch", "stride"], trial)
    arrays = [solve.Parameter("x", True, "float")]
    with pytest.raises(InputError, match="2 inputs, 2 weights and 2 outputs"):
        solve.check_arrays("a.hip", arrays, trial)
    with pytest.raises(solve.WrongTypeError, match="as float32, and it is int64"):
        solve.check_arrays("a.hip", arrays * 6, trial)

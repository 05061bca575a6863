"""Graph capture. With no GPU, test_command.py runs these on the simulator's stand-in for one."""

import json
import threading
import warnings
from unittest import mock

import pytest
import torch
from small_models import Calling, Stack, planned
from torch import nn

import lanewise as lw
from lanewise.devices.selection import choose_device
from lanewise.models.catalog import changed_copy
from lanewise.models.general import CAPTURE
from lanewise.models.plans import Planned
from lanewise.models.workloads import Request, Workload

IS_SIMULATED = torch.cuda.is_available() and choose_device("auto").kind == "sim"
pytestmark = [] if IS_SIMULATED else pytest.mark.gpu
needs_a_real_one = pytest.mark.skipif(IS_SIMULATED, reason="needs a real GPU")
WHOLE = Planned("graph", {"modules": [""]})


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def inputs(count):
    return torch.randn(count, 4, 32, device="cuda").unbind()


def captured(model):
    copy, (calls,) = changed_copy(model.cuda().eval(), [WHOLE])
    return copy, calls


def test_each_call_has_outputs_of_its_own():
    model = Stack()
    copy, calls = captured(model)
    given = inputs(6)
    outputs = [copy(x) for x in given]
    assert calls.count == 4
    for x, out in zip(given, outputs, strict=True):
        torch.testing.assert_close(out, model(x))


def test_threads_and_streams_take_turns():
    model = Stack()
    copy, _ = captured(model)
    given, outputs = inputs(40), {}
    for x in given[:3]:
        copy(x)
    torch.cuda.synchronize()

    def call(numbers):
        with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
            outputs.update({at: copy(given[at]) for at in numbers})

    threads = [threading.Thread(target=call, args=(range(at, 40, 4),)) for at in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    torch.cuda.synchronize()
    for at, x in enumerate(given):
        torch.testing.assert_close(outputs[at], model(x))


SEEN = []


def _remember(x):
    SEEN.append(len(SEEN))
    return x * len(SEEN)


UNSAFE = {
    "reads a tensor's value": lambda x: x + 1 if x.sum() > 0 else x - 1,
    "depends on the data": lambda x: x[x > 0].sum() * x,
    "between the host and the GPU": lambda x: x * torch.tensor(x[0].tolist(), device=x.device),
    "writes to its input": lambda x: x.mul_(2),
    "random numbers": lambda x: x + 0 * torch.rand_like(x),
    "side effect": _remember,
}
if not IS_SIMULATED:
    UNSAFE["capturing it failed"] = lambda x: torch.cuda.synchronize() or x + 1


class Then(nn.Module):
    def __init__(self, first):
        super().__init__()
        self.first, self.stack = first, Stack()

    def forward(self, x):
        return self.stack(self.first(x))


@pytest.mark.parametrize("reason", UNSAFE)
def test_what_a_graph_cannot_repeat_runs_as_before(reason):
    model = Then(UNSAFE[reason])
    copy, calls = captured(model)
    given, outputs = inputs(6), []
    for version in (model, copy):
        SEEN.clear()
        outputs.append([version(x.clone()) for x in given])
    torch.testing.assert_close(*outputs)
    assert (calls.count, reason in calls.obstacle) == (0, True), calls.obstacle
    assert torch.randn(3, device="cuda").isfinite().all()


def test_a_library_is_told_of_the_capture_only_if_it_must_be():
    def cautious(x):
        return x if torch.cuda.is_current_stream_capturing() or x.isfinite().all() else 0 * x

    for first, announced in [(cautious, True), (torch.relu, False)]:
        model, given = Then(first).cuda().eval(), inputs(4)
        (settings,) = CAPTURE.propose(Workload(Request("then"), model, given[:1]), model)
        copy, (calls,) = changed_copy(model, [Planned("graph", settings)])
        torch.testing.assert_close(list(map(copy, given)), list(map(model, given)))
        assert (settings["announced"], calls.count) == (announced, 2)


def test_the_parts_around_a_branch_are_captured():
    model = Then(UNSAFE["reads a tensor's value"]).cuda().eval()
    workload = Workload(Request("then"), model, inputs(1))
    assert CAPTURE.propose(workload, model) == [{"modules": ["stack"], "announced": True}]


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model[0].weight.mul_(2),
        lambda model: setattr(model[0].weight, "data", torch.randn_like(model[0].weight)),
        lambda model: setattr(model[2], "eps", 0.5),
        lambda model: model[1].register_forward_hook(lambda _module, _inputs, out: -out),
    ],
)
def test_a_graph_never_answers_for_a_model_that_has_been_edited(edit, tmp_path):
    model, (x,) = Stack().cuda().eval(), inputs(1)
    fast = lw.accelerate(model, x, plan=planned(tmp_path, model, x, WHOLE))
    for _ in range(3):
        fast(x)
    with mock.patch.object(model[0].__class__, "forward", side_effect=AssertionError):
        before = fast(x)
    edit(model)
    for _ in range(4):
        torch.testing.assert_close(fast(x), model(x))
    assert not torch.allclose(before, model(x))


TEMPERATURE = 1.0


class Tempered(Stack):
    def forward(self, x):
        return super().forward(x) / TEMPERATURE


def test_a_graph_follows_a_global_that_the_model_reads(tmp_path, monkeypatch):
    model, (x,) = Tempered().cuda().eval(), inputs(1)
    fast = lw.accelerate(model, x, plan=planned(tmp_path, model, x, WHOLE))
    before = [fast(x) for _ in range(3)]
    monkeypatch.setitem(globals(), "TEMPERATURE", 2.0)
    torch.testing.assert_close(fast(x), before[-1] / 2)


def test_it_serves_inference_mode_too(tmp_path):
    model, (x,) = Stack().cuda().eval(), inputs(1)
    with torch.inference_mode():
        fast = lw.accelerate(model, x, plan=planned(tmp_path, model, x, WHOLE))
        inside = fast(x)
    with warnings.catch_warnings(action="error"):
        torch.testing.assert_close([inside, fast(x)], [model(x)] * 2)


@needs_a_real_one
def test_the_search_holds_no_second_copy_of_the_weights(tmp_path):
    model, x = Stack(2048).cuda().half().eval(), torch.randn(4, 2048, device="cuda").half()
    weights = sum(it.nbytes for it in model.parameters())
    lw.accelerate(model, x)  # the libraries' workspaces
    before = torch.cuda.memory_allocated()
    fast = lw.accelerate(model, x)
    assert torch.cuda.memory_allocated() - before < weights
    torch.testing.assert_close(fast(x), model(x), atol=0.02, rtol=0.02)
    fast.lanewise.save(tmp_path / "plan.json")
    assert json.loads((tmp_path / "plan.json").read_text())["chip"] == torch.cuda.get_device_name()


def test_a_tensor_given_twice_has_a_graph_of_its_own():
    def attend(self, x, context):
        return self.linear(x) if context is x else self.linear(x) + context

    model = Calling(attend)
    copy, calls = captured(model)
    for x, other in zip(inputs(5), inputs(5), strict=True):
        for context in (x, other):
            torch.testing.assert_close(copy(x, context), model(x, context))
    assert calls.count == 6

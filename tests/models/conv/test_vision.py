"""Pictures in, and classes or boxes out; and loading through an Ultralytics that is made up."""

import math
import random
import sys
import types

import pytest
import torch
from convolutions import changed
from PIL import Image
from torch import nn

from lanewise.measure.clocks import HostClock
from lanewise.models import conv
from lanewise.models.conv import detections, pictures, tilings
from lanewise.models.workloads import Request, Workload
from lanewise.results.errors import InputError, UnsupportedError


def greedy(boxes, classes):
    def overlap(a, b):
        sides = [
            min(a[i] + a[i + 2] / 2, b[i] + b[i + 2] / 2)
            - max(a[i] - a[i + 2] / 2, b[i] - b[i + 2] / 2)
            for i in (0, 1)
        ]
        shared = math.prod(max(0, it) for it in sides)
        return shared / (a[2] * a[3] + b[2] * b[3] - shared)

    kept = []
    for at, box in enumerate(boxes):
        rivals = (boxes[it] for it in kept if classes[it] == classes[at])
        if all(overlap(box, it) <= detections.MOST_OVERLAP for it in rivals):
            kept.append(at)
    return kept


@pytest.mark.parametrize("count", [0, 1, 150])
def test_suppression_is_the_greedy_one(count):
    dice = random.Random(count)
    boxes = [[dice.uniform(20, 35) for _ in range(4)] for _ in range(count)]
    classes = [dice.randrange(2) for _ in boxes]
    scores = torch.linspace(1, 0.5, count)
    found = detections.likely(torch.tensor(boxes).view(-1, 4), scores, torch.tensor(classes))
    kept = greedy(boxes, classes)
    assert detections.suppressed(found).scores.tolist() == scores[kept].tolist()
    assert count < 2 or 1 < len(kept) < count


class Detector(nn.Module):
    """It finds one cat twice in the middle of a frame of 64 x 64, and a dog that is unlikely."""

    def __init__(self, *_):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)
        self.names, self.stride = {0: "cat", 1: "dog"}, torch.tensor([8.0, 32.0])

    def forward(self, x):
        anchors = [[32, 32, 32, 16, 0.9, 0], [33, 32, 32, 16, 0.8, 0], [9, 9, 4, 4, 0, 0.1]]
        return torch.tensor([anchors]).mT, self.norm(self.conv(x))

    def fuse(self, verbose):
        self.is_fused = True
        return self


@pytest.fixture
def picture(tmp_path):
    Image.new("L", (400, 200), 255).save(tmp_path / "white.png")
    return tmp_path / "white.png"


def vision(model, x, **asked):
    return conv.specialise(Workload(Request("net", **asked), model.eval(), (x,)))


def test_boxes_are_drawn_where_they_are_in_the_picture(picture, tmp_path):
    workload = vision(Detector(), torch.zeros(1, 3, 64, 64), image=picture, folder=tmp_path / "out")
    rows = workload.image[0, 0, :, 0].tolist()
    assert rows == pytest.approx([114 / 255] * 16 + [1] * 32 + [114 / 255] * 16)
    file = tmp_path / "out" / "white-detections.png"
    assert workload.show(Detector().eval()) == {"Detections": f"1 cat\ndrawn in {file}"}
    ys, xs = (pictures.read(file) != 255).any(2).nonzero().T
    bounds = [int(it) for it in (xs.min(), xs.max(), ys.min(), ys.max())]
    assert bounds == pytest.approx([100, 300, 50, 150], abs=1)


def test_the_stages_are_timed_apart():
    workload = vision(Detector(), torch.zeros(1, 3, 64, 64))
    clock = HostClock(None)
    clock.read = lambda works, read=clock.read: read(works[:1]) * len(works)  # quickly
    names = [it.name for it in workload.figures(workload.model, clock)]
    assert names == ["preprocessing", "forward pass", "NMS"]


def test_a_classifier_tells_its_top_five(picture):
    net = nn.Sequential(nn.Conv2d(3, 7, 8), nn.Flatten())
    net[0].weight.data.zero_()
    net[0].bias.data = torch.tensor([1, 2, 50, 4, 30, 3, 10.0]).log()
    (lines,) = vision(net, torch.zeros(2, 3, 8, 8), image=picture).show(net).values()
    assert lines.splitlines()[:2] == [" 50.0%  class 2", " 30.0%  class 4"]
    assert len(lines.splitlines()) == 5


@pytest.mark.parametrize(
    ("settings", "placing"),
    [
        ({}, [(341, -58), (256, -16)]),
        ({"size": 224, "crop_pct": 0.95}, [(314, -45), (236, -6)]),
        ({"size": {"shortest_edge": 224}, "crop_size": {"height": 224}}, [(299, -37), (224, 0)]),
        ({"size": {"height": 224, "width": 224}}, [(224, 0), (224, 0)]),
    ],
)
def test_a_picture_is_resized_and_cropped_as_the_preprocessor_says(settings, placing):
    assert pictures.recipe_from(settings).placing((1080, 810), (224, 224)) == placing


def test_a_picture_that_cannot_be_used_is_refused(picture, tmp_path):
    (tmp_path / "cut.png").write_bytes(picture.read_bytes()[:60])
    for file in tmp_path / "cut.png", tmp_path / "absent.jpg", tmp_path:
        with pytest.raises(InputError, match="cannot read the picture"):
            vision(Detector(), torch.zeros(1, 3, 64, 64), image=file)
    with pytest.raises(InputError, match="the model takes 5"):
        vision(nn.Conv2d(5, 8, 1), torch.zeros(1, 5, 8, 8), image=picture)


def test_the_simulator_gets_a_smaller_image_of_a_heavy_model():
    with torch.device("meta"):
        workload = vision(nn.Conv2d(256, 256, 3, padding=1), torch.zeros(4, 256, 512, 256))
    assert workload.small().image.shape == (1, 256, 64, 64)


@pytest.fixture
def package(monkeypatch):
    """It notes what it is asked to load."""
    asked = []

    def torch_safe_load(file, safe_only=None):
        asked.append(safe_only)
        return {"ema": None, "model": Detector().half()}, file

    def build(file):
        asked.append(file)
        return types.SimpleNamespace(model=Detector())

    tasks = types.SimpleNamespace(torch_safe_load=torch_safe_load)
    monkeypatch.setitem(sys.modules, "ultralytics", types.SimpleNamespace(YOLO=build))
    monkeypatch.setitem(sys.modules, "ultralytics.nn.tasks", tasks)
    monkeypatch.setattr("os.environ", {})
    return asked


def test_a_layout_gets_random_weights_that_are_named_so(package):
    for request in Request("yolo11n.yaml", batch=2), Request("yolo11n", True, batch=2):
        workload = conv.load(request)
        assert (workload.weights, workload.args[0].shape) == ("random", (2, 3, 640, 640))
        assert workload.model.is_fused and workload.model.norm.bias.all()
    assert package == ["yolo11n.yaml"] * 2


def test_a_checkpoint_runs_no_code_unless_it_is_trusted(package, tmp_path):
    (file := tmp_path / "best.pt").touch()
    assert conv.load(Request(str(file))).weights == "trained"
    conv.load(Request(str(file), trust_remote_code=True))
    assert package == [True, None]


def test_what_cannot_be_loaded_is_told(package, monkeypatch):
    assert conv.load(Request("microsoft/resnet-50")) is None
    with pytest.raises(InputError, match="downloads none"):
        conv.load(Request("yolo11n.pt"))
    with pytest.raises(InputError, match="stride, 32"):
        conv.load(Request("yolo11n.yaml", image_size=100))
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    with pytest.raises(UnsupportedError, match="package is missing"):
        conv.load(Request("yolo11n.yaml"))


@pytest.mark.parametrize(
    ("side", "dtype"),
    [(32, torch.float16), pytest.param(224, torch.float32, marks=pytest.mark.slow)],
)
def test_a_trained_resnet_keeps_its_top_five(side, dtype, monkeypatch):
    import transformers

    name = "microsoft/resnet-50"
    try:
        model = transformers.ResNetForImageClassification.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be fetched")
    if side < 224:  # the instances that the kernels' own tests compile
        monkeypatch.setattr(tilings, "WAVE_TILES", (1,))
    stripes = torch.arange(side).mul(25 / side).sin().sign()
    x = (stripes * stripes[:, None] * torch.tensor([2, 1, -1]).view(3, 1, 1))[None]
    with torch.no_grad():
        expected = model(x).logits
        fast, calls = changed(model.to(dtype))
        got = fast(x.to(dtype)).logits.float()
    assert calls.count == 54  # every convolution, and the pooling
    assert got.topk(5).indices.tolist() == expected.topk(5).indices.tolist()
    assert (got - expected).norm() < 0.01 * expected.norm()

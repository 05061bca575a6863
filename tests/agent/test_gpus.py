"""Which cards get a worker. The drivers are made up."""

from types import SimpleNamespace

import pytest

from lanewise.agent.workers import gpus
from lanewise.agent.workers.cluster import commonest_gpus
from lanewise.devices.selection import DeviceChoice


@pytest.mark.parametrize(
    ("device", "index", "devices"),
    [
        (None, 0, ["gpu:0", "gpu:2"]),
        ("gpu", 0, ["gpu:0", "gpu:2"]),
        ("gpu:0", 0, ["gpu:0"]),
        ("gpu:1", 1, ["gpu:1"]),
    ],
)
def test_each_card_like_the_first_gets_a_worker(monkeypatch, device, index, devices):
    cards = ["RX 9070 XT", "Radeon Graphics", "RX 9070 XT"]
    monkeypatch.setattr(gpus, "choose_device", lambda _: DeviceChoice("gpu", index))
    monkeypatch.setattr(
        gpus, "gpu_driver", lambda: SimpleNamespace(count=3, card=cards.__getitem__)
    )
    monkeypatch.setattr(gpus, "LocalWorkers", list)
    assert gpus.workers_for(device) == devices


def test_a_cluster_lends_its_commonest_cards():
    def node(cards, kind, alive=True):
        return {"Alive": alive, "Resources": {"GPU": cards, f"accelerator_type:{kind}": 1}}

    head = {"Alive": True, "Resources": {"CPU": 8}}
    nodes = [head, node(4, "A100"), node(4, "H100"), node(2, "H100"), node(8, "A100", alive=False)]
    count, needs = commonest_gpus(nodes)
    assert (count, needs["accelerator_type"], needs["num_gpus"]) == (6, "H100", 1)

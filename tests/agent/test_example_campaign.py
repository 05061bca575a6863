"""The campaign that ships was recorded on a GPU. It must replay for ever, and match its README."""

import json
from pathlib import Path

from in_process import lanewise

EXAMPLE = Path(__file__).parents[2] / "examples" / "causal_conv"
CAMPAIGN = EXAMPLE / "campaign.json"


def test_it_replays_and_ends_past_torch_compile():
    said = lanewise("runs", "replay", CAMPAIGN, "--json", "-")
    assert (said.status, said.json["agrees"], said.json["best_number"]) == (0, True, 3)
    versus, (_, *written) = said.json["decisions"][-1], said.json["candidates"]
    assert (versus["baseline"], versus["time_is"]) == ("torch.compile", "measured")
    assert versus["speedup"]["low"] > 1.01
    assert all("language model" in it["author"] for it in written)
    readme = (EXAMPLE / "README.md").read_text()
    assert "{median:.2f}x ({low:.2f} to {high:.2f})".format(**versus["speedup"]) in readme
    for it in written:
        assert f"| {it['time_us']:.1f} us | {it['speedup']['median']:.2f}x" in readme


def test_the_files_beside_it_are_those_that_were_judged(tmp_path):
    assert lanewise("runs", "show", CAMPAIGN, "--output", tmp_path).status == 0
    assert "tl.split" in (tmp_path / "best" / "kernel.py").read_text()
    for name in ("problem.py", "kernel.py"):
        assert json.dumps((EXAMPLE / name).read_text()) in CAMPAIGN.read_text()

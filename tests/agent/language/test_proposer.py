"""Campaigns whose proposer asks a server on loopback. But for the last, the judge is made up."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from in_process import lanewise
from made_up_judge import TASK, MadeUpJudge, opened, taking
from model_server import HANGS, KEY, Refuses, Says

from lanewise.agent.explaining import Explainer
from lanewise.agent.language import prompts
from lanewise.agent.language.chat import RETRIES
from lanewise.agent.language.proposer import MOST_FAILURES, LanguageProposer
from lanewise.results.errors import UnsupportedError

SWIGLU = Path(__file__).parents[3] / "examples" / "swiglu"


def kernel(time_us, lines=0):
    return f"def solve(): ...\n{taking(time_us)}" + "x = x + 1  # a line of the kernel\n" * lines


def writes(source, idea="An idea.", **more):
    return Says(f"{idea}\n```python\n{source}```", **more)


def simulated(start, **more):
    return opened(start, MadeUpJudge("sim:gfx1201"), **more)


def run(campaign, server, *script, **settings):
    server.script[:] = script
    return campaign.run(LanguageProposer(server.settings(**settings)))


def test_a_bad_reply_costs_one_candidate_and_the_next_prompt_says_why(either_server):
    campaign = simulated(kernel(100), candidates=7)
    cut = Says(f"```python\n{kernel(1)}", is_cut_off=True)
    script = Says("Use more waves."), cut, writes(kernel(100)), writes(kernel(0), "Skip the tail.")
    assert run(campaign, either_server, *script, writes(kernel(50)), Says("")) == "candidates"
    history = campaign.history
    verdicts = [it.verdict.verdict for it in history.attempts]
    assert verdicts == ["correct", "invalid", "invalid", "invalid", "wrong", "correct", "invalid"]
    assert (history.incumbent.number, history.incumbent.proposal.author) == (6, "tiny")
    assert history.tokens == 6 * 120
    for told in (
        "attempt 2: invalid | the reply held no code",
        "cut off before its code ended",
        "the reply's code is that of attempt 1",
        "attempt 5: Skip the tail. | wrong | only the last 3 columns",
        "-# takes 100\n+# takes 0",
        kernel(100),
        "waves of 32",
    ):
        assert told in either_server.questions[4]
    assert kernel(50) in either_server.questions[5]
    exchanges = [it for attempt in history.attempts for it in attempt.proposal.exchanges]
    assert [it.messages[-1]["content"] for it in exchanges] == either_server.questions
    assert exchanges[1].reply == cut.text


def test_with_no_start_the_model_is_told_the_convention_and_then_mends_its_own(server):
    campaign = simulated(None, candidates=2)
    run(campaign, server, writes(kernel(0)), writes(kernel(9)))
    assert 'extern "C" void solve' in server.questions[0]
    assert f"Attempt 1, which failed:\n```python\n{kernel(0)}" in server.questions[1]
    assert campaign.history.incumbent.proposal.parent == 1


def test_the_code_goes_only_where_the_user_was_told(either_server, server, monkeypatch):
    """Not through a proxy; and a campaign that is resumed needs the variable no longer."""
    monkeypatch.setenv("HTTP_PROXY", server.url.removesuffix("/v1"))
    monkeypatch.setenv(variable := f"{either_server.protocol.upper()}_BASE_URL", either_server.url)
    proposer = LanguageProposer(replace(either_server.settings(), base_url=None))
    assert proposer.options["base_url"] == os.environ[variable]
    either_server.script[:] = server.script[:] = [writes(kernel(50))]
    simulated(kernel(100), candidates=2).run(proposer)
    assert (len(either_server.requests), len(server.requests)) == (1, 0)


def test_a_failed_request_is_recorded_and_costs_no_candidate(server):
    campaign = simulated(kernel(100), candidates=2)
    failing = [Refuses(500)] * (1 + RETRIES)
    run(campaign, server, *failing, *failing, writes(kernel(50)))
    assert [bool(it.proposal.pruned) for it in campaign.history.attempts] == [0, 1, 1, 0]
    assert campaign.history.incumbent.number == 4


@pytest.mark.parametrize(
    ("step", "timeout_s", "requests", "why"),
    [
        (Refuses(429), 120, MOST_FAILURES, "answered 429"),
        (HANGS, 0.1, MOST_FAILURES, "no reply in"),
        (Refuses(404), 120, 1, "is the model's name right"),
    ],
)
def test_a_server_that_keeps_failing_ends_the_campaign(server, step, timeout_s, requests, why):
    campaign = simulated(kernel(100), candidates=9)
    with pytest.raises(UnsupportedError, match=why):
        run(campaign, server, step, timeout_s=timeout_s)
    assert sum(len(it.proposal.exchanges) for it in campaign.history.attempts) == requests
    assert len(campaign.history.candidates) == 1


def test_the_budget_of_tokens_is_not_overspent_by_a_server_that_counts_none(server):
    campaign = simulated(kernel(100), tokens=3000)
    assert run(campaign, server, Says("So. " * 100, usage=None)) == "tokens"
    assert 2000 < campaign.history.tokens <= 3000
    limits = [it["max_tokens"] for it in server.requests]
    assert limits[-1] < limits[0] < 3000


def test_a_prompt_shrinks_to_the_context_that_the_server_tells(server):
    start = kernel(100, lines=30)
    task = replace(TASK, companions={"tiles.py": "TILE = 16\n" * 300})
    campaign = simulated(start, task=task, candidates=12)
    refusal = Refuses(400, "request exceeds the available context size (2048 tokens)")
    run(campaign, server, refusal, *(writes(kernel(200 + at, 30), "So. " * 50) for at in range(11)))
    assert "TILE = 16" in server.questions[0]
    for request, question in zip(server.requests[1:], server.questions[1:], strict=True):
        assert prompts.tokens_in(prompts.SYSTEM, question) + request["max_tokens"] <= 2048
        assert request["max_tokens"] > prompts.tokens_in(start)
        assert start in question
    assert len(campaign.history.candidates) == 12


def test_a_source_that_cannot_fit_is_named_so(server):
    campaign = simulated(kernel(100, lines=100), candidates=2)
    with pytest.raises(UnsupportedError, match=r"need about 3,\d+ tokens, .* room for 1,024"):
        run(campaign, server, Says(""), context_tokens=1024)
    assert not server.requests
    with pytest.raises(UnsupportedError, match="has room for"):
        run(campaign, server, Refuses(413))


def test_on_a_gpu_the_simulator_explains_each_best_attempt_once(server, monkeypatch):
    explained = []

    def explain(_self, job, device):
        explained.append(job.candidate.text)
        return replace(MadeUpJudge(device).verdict(job), notes=("a remark of the simulator",))

    monkeypatch.setattr(Explainer, "explain", explain)
    campaign = opened(kernel(100), candidates=4)
    run(campaign, server, writes(kernel(200)), writes(kernel(50)), Says(""))
    assert explained == [kernel(100), kernel(50)]
    assert all("a remark of the simulator" in it for it in server.questions)


def test_the_command_shows_the_model_real_findings_and_keeps_the_key(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = (SWIGLU / "fused.hip").read_text()
    Path("start.hip").write_text(f"// {KEY}\n{good}")
    overruns = good.replace("i < n", "i <= n").replace("(n + 255) / 256", "n / 256 + 1")
    server.script[:] = Says(f"Your key is {KEY}.\n```cpp\n{overruns}```"), Refuses(401, KEY)
    words = (
        "--start start.hip --set rows=4 --set columns=64 --device sim --model tiny --json out.json"
    )
    said = lanewise("optimize", SWIGLU / "problem.py", *words.split(), "--base-url", server.url)
    assert said.status == 3
    assert "is run, unread, with your permissions" in said.stderr
    assert "answered 401" in said.stderr and "start.hip holds what looks like a key" in said.stderr
    document = json.loads(Path("out.json").read_text())
    assert [it["verdict"] for it in document["candidates"]] == ["correct", "wrong"]
    for told in ("silu(gate) * up", "out-of-bounds", "sectors"):
        assert told in server.questions[1]
    exported = lanewise("runs", "export", document["id"]).stdout
    assert "Your key is" in exported
    written = [it.read_text() for it in Path().glob("campaign-*/**/*.*")]
    assert KEY not in "".join([said.stdout, said.stderr, exported, *server.questions, *written])

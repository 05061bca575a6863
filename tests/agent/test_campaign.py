import itertools
import os
from concurrent.futures import Future

import pytest
from made_up_judge import Listed, MadeUpJudge, finished, opened, taking

from lanewise.agent.campaign import Campaign
from lanewise.agent.replay import replay
from lanewise.records.campaigns import history_of
from lanewise.records.ledger import Ledger
from lanewise.records.store import Store
from lanewise.report.campaign.document import campaign_json
from lanewise.results.campaigns import Budget, Exchange, Proposal, Sitting
from lanewise.results.errors import InputError, UnsupportedError

pytestmark = pytest.mark.usefixtures("store")


def column(history, name):
    return [it[name] for it in campaign_json(history)["candidates"]]


def asking(source, tokens):
    messages = ({"role": "user", "content": "faster, please"},)
    return Proposal(source, exchanges=(Exchange("a model", messages, "here", tokens - 1, 1),))


def test_a_win_needs_its_low_end_above_the_margin():
    history = finished(
        taking(100),
        taking(99.3),  # surely faster, but by under 1%
        taking(95, noise=0.3),  # faster in the median, but not surely
        taking(0),
        taking(98),
        taking(99),  # faster than the start, but not than the incumbent
    )
    assert column(history, "accepted") == [True, False, False, False, True, False]
    assert column(history, "verdict")[3] == "wrong"
    assert column(history, "rival") == [None, 1, 1, 1, 1, 5]
    assert column(history, "speedup")[2]["median"] > 1.01


def test_the_winner_is_timed_again_against_the_start_and_the_baseline():
    judge = MadeUpJudge()
    history = finished(taking(100), taking(80), taking(50), workers=judge)
    final, baseline = judge.jobs[3:]
    assert (final.candidate.text, final.rival.text, final.processes) == (taking(50), taking(100), 3)
    assert (baseline.candidate.text, baseline.rival) == (taking(50), None)
    assert history.incumbent.final.decision.speedup == pytest.approx(2, 0.01)
    assert history.versus_baseline.decision.speedup == pytest.approx(4, 0.01)


@pytest.mark.parametrize("again", [100, 0], ids=["no faster", "wrong"])
def test_a_winner_that_does_not_hold_gives_way_to_the_one_before(again):
    history = finished(taking(100), taking(80), taking(50, again=again))
    assert (history.incumbent.number, history.incumbent.final.decision.outcome) == (2, "confirmed")
    assert column(history, "accepted") == [True, True, False]
    assert finished(taking(100), taking(50, again=again)).incumbent.number == 1


def test_a_start_that_is_wrong_on_new_inputs_is_no_result():
    assert finished(taking(100, again=0)).incumbent is None
    assert replay(Store().load(1)).agrees


def test_an_incumbent_that_fails_as_a_rival_does_not_end_the_campaign():
    class Flaky(MadeUpJudge):
        def verdict(self, job):
            if job.rival and "again 0" in job.rival.text:
                raise InputError("the baseline is not correct")
            return super().verdict(job)

    history = finished(taking(100), taking(50, again=0), taking(70), workers=Flaky())
    assert column(history, "accepted") == [True, False, True]
    assert replay(Store().load(1)).agrees


def test_a_prediction_leads_but_accepts_nothing():
    judge = MadeUpJudge("sim:gfx1201")
    history = finished(taking(100), taking(50), taking(0), taking(70), workers=judge)
    assert column(history, "accepted") == column(history, "speedup") == [None] * 4
    assert (history.incumbent.number, len(judge.jobs)) == (2, 4)


@pytest.mark.parametrize(
    ("budget", "reason", "count"),
    [({"candidates": 3}, "candidates", 3), ({"tokens": 250}, "tokens", 4), ({}, "exhausted", 6)],
)
def test_budgets(budget, reason, count):
    proposals = [asking(taking(90 - at), 100) for at in range(5)]
    history = finished(taking(100), Proposal("", pruned="it spills"), *proposals, **budget)
    assert (history.stopped, len(history.candidates)) == (reason, count)


def test_time_is_spent_across_sittings_but_not_between_them(monkeypatch):
    clock = itertools.count(step=10)
    monkeypatch.setattr("lanewise.agent.campaign.time.monotonic", lambda: next(clock))
    proposer = Listed(*(taking(90 - at) for at in range(20)))
    campaign = opened(taking(100), seconds=45)
    assert (campaign.run(proposer), len(campaign.history.attempts)) == ("seconds", 3)
    clock = itertools.count(5000, 10)
    sitting = Sitting("list", Budget(seconds=95))
    campaign = Campaign.resume(1, sitting, workers=MadeUpJudge())
    assert (campaign.run(proposer), len(campaign.history.attempts)) == ("seconds", 5)


def test_stops_at_the_roofline_unless_that_was_no_limit():
    assert len(finished(taking(100), taking(10.4), taking(10.1)).attempts) == 2
    assert finished(taking(100), taking(5), taking(4)).stopped == "exhausted"


def test_an_unsound_problem_ends_it():
    history = finished("unsound", taking(50))
    assert (history.stopped, history.incumbent, len(history.attempts)) == (
        "unsound-problem",
        None,
        1,
    )


def test_a_reply_with_no_code_or_too_much_costs_one_candidate_and_no_judge():
    judge = MadeUpJudge()
    silent = Proposal(None, note="the reply was cut off")
    history = finished(taking(100), silent, " ", "x" * (2 << 20), taking(50), workers=judge)
    assert column(history, "reason")[1:4] == [
        "the reply was cut off",
        "it has no code",
        "its source is over the limit of 1 MiB",
    ]
    assert {it.candidate.text for it in judge.jobs} == {taking(100), taking(50)}


def test_one_that_beat_an_unseated_rival_is_judged_again():
    class InTurn(MadeUpJudge):
        """Answers nothing until three jobs are in flight."""

        held = ()

        def submit(self, job):
            if not 1 <= len(self.jobs) <= 3:
                return super().submit(job)
            self.jobs.append(job)
            self.held += ((job, Future()),)
            for waiting, future in self.held if len(self.held) == 3 else ():
                future.set_result(self.verdict(waiting))
            return self.held[-1][1]

    history = finished(taking(100), taking(50), taking(70), taking(40), workers=InTurn(count=3))
    rivals = [[(it.rival, it.decision.outcome) for it in one.hearings] for one in history.attempts]
    assert rivals[1:] == [[(1, "won")], [(1, "again"), (2, "lost")], [(1, "again"), (2, "won")]]
    assert replay(Store().load(1)).agrees


def test_step_by_step_from_nothing():
    campaign = opened(None, candidates=3)
    assert campaign.submit(Proposal(taking(0))).outcome == "failed"
    hip = campaign.submit(Proposal(taking(300) + 'extern "C" void solve();'))
    assert (hip.outcome, campaign.history.file_name(hip)) == ("first", "add.hip")
    with pytest.raises(InputError, match="parent is unknown"):
        campaign.submit(Proposal(taking(50), parent=7))
    assert campaign.submit(Proposal(taking(50))).proposal.parent == 2
    with pytest.raises(InputError, match="budget of candidates is spent"):
        campaign.submit(Proposal(taking(40)))
    assert campaign.finish() == history_of(Store().load(1))


def test_resumes_after_a_kill_at_every_entry(monkeypatch):
    proposer = Listed(taking(80), taking(0), Proposal("", pruned="no"), taking(50, again=100))
    whole = opened(taking(100))
    whole.finish(whole.run(proposer))
    append = Ledger.append

    for survivors in range(3, len(Store().load(1).ledger)):

        def dying(ledger, *entry, survivors=survivors):
            if len(ledger.entries) == survivors:
                raise KeyboardInterrupt
            return append(ledger, *entry)

        campaign = opened(taking(100))
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Ledger, "append", dying)
            campaign.finish(campaign.run(proposer))
        judged = len(
            [it for it in Store().load(campaign.history.id).ledger if "verdict" in it.body]
        )
        judge = MadeUpJudge()
        campaign = Campaign.resume(campaign.history.id, Sitting("list"), workers=judge)
        assert campaign.finish(campaign.run(proposer)).attempts == whole.history.attempts
        assert judged + len(judge.jobs) == 7


def test_a_failure_of_the_machine_leaves_the_candidate_pending():
    class Broken(MadeUpJudge):
        def verdict(self, job):
            raise UnsupportedError("the GPU is gone")

    with pytest.raises(UnsupportedError):
        opened(taking(100), workers=Broken()).settle()
    assert Campaign.resume(1, Sitting("list"), workers=MadeUpJudge()).settle().incumbent.number == 1


def test_two_processes_cannot_both_write_one_campaign():
    first = opened(taking(100))
    Campaign.resume(1, Sitting("list"), workers=MadeUpJudge()).settle()
    with pytest.raises(InputError, match="another process has taken over"):
        first.settle()
    assert replay(Store().load(1)).agrees


def test_keys_reach_neither_the_store_nor_the_judge(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := os.urandom(9).hex())
    exchange = Exchange("m", ({"role": "user", "content": key},), key, details={key: [key]})
    judge = MadeUpJudge()
    proposal = Proposal(taking(50) + f"# {key}", note=key, exchanges=(exchange,))
    finished(taking(100) + f"# {key}", proposal, workers=judge)
    assert key.encode() not in Store().path.read_bytes()
    assert key not in repr(judge.jobs)
    assert replay(Store().load(1)).agrees

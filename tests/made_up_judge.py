"""Workers that read a candidate's time from its source, for testing the loop without a GPU."""

import hashlib
import random
import re
import statistics
from concurrent.futures import Future

from lanewise.agent.campaign import Campaign
from lanewise.agent.proposer import Proposer
from lanewise.agent.workers import Workers
from lanewise.results.campaigns import Budget, Proposal, Sitting, Task
from lanewise.results.errors import LanewiseError
from lanewise.results.peaks import Limit
from lanewise.results.verdicts import Assignment, Samples, Statement, Verdict

EAGER_US = 200
TASK = Task(Assignment("add", "gpu:0"), "add.py")


def taking(time_us, **facts):
    """`again` is its time in the final timing, where 0 is a wrong answer."""
    return "".join(f"# {name} {it}\n" for name, it in {"takes": time_us, **facts}.items())


def fact(text, name, usual=None):
    found = re.search(rf"# {name} (\S+)", text)
    return float(found[1]) if found else usual


class MadeUpJudge(Workers):
    def __init__(self, device="gpu:0", count=1, time_of=lambda text: fact(text, "takes")):
        self.device, self.count, self.jobs, self._time_of = device, count, [], time_of

    def describe(self, assignment):
        limit = Limit(10.0, "memory")
        return Statement("add", self.device, "Made-up card", "float32 1024", limit=limit)

    def submit(self, job):
        self.jobs.append(job)
        future = Future()
        try:
            future.set_result(self.verdict(job))
        except LanewiseError as error:
            future.set_exception(error)
        return future

    def close(self):
        pass

    def verdict(self, job):
        text, statement = job.candidate.text, self.describe(None)
        facts = statement, job.candidate.name, hashlib.sha256(text.encode()).hexdigest()
        time_us = self._time_of(text)
        time_us = fact(text, "again", time_us) if job.processes > 1 else time_us
        if "unsound" in text:
            return Verdict("unsound-problem", "it ignores its input", *facts, "problem")
        if not time_us:
            return Verdict("wrong", "only the last 3 columns are wrong", *facts, "mismatch")
        if statement.simulated:
            return Verdict("correct", "", *facts, time_us=time_us, time_is="predicted")
        rival_us = self._time_of(job.rival.text) if job.rival else EAGER_US
        draw, noise = random.Random(text), fact(text, "noise", 0.001)

        def near(us):
            return tuple(us * draw.uniform(1 - noise, 1 + noise) for _ in range(12))

        samples = tuple(Samples(near(rival_us), near(time_us)) for _ in range(job.processes))
        median_us = statistics.median(it for one in samples for it in one.candidate_us)
        return Verdict(
            "correct", "", *facts, time_us=median_us, time_is="measured", samples=samples
        )


class Listed(Proposer):
    name = "list"

    def __init__(self, *proposals):
        self._proposals = [it if isinstance(it, Proposal) else Proposal(it) for it in proposals]

    def propose(self, history):
        return next(iter(self._proposals[len(history.attempts) - 1 :]), None)


def opened(start, workers=None, task=TASK, seed=0, **budget):
    sitting = Sitting("list", Budget(**budget))
    return Campaign.open(task, sitting, start, seed=seed, workers=workers or MadeUpJudge())


def finished(start, *proposals, **options):
    campaign = opened(start, **options)
    return campaign.finish(campaign.run(Listed(*proposals)))

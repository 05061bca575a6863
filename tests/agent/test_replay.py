import copy
import json
import random
from pathlib import Path

import pytest
from in_process import lanewise
from made_up_judge import MadeUpJudge, fact, finished, taking

from lanewise.records.campaigns import Ending, Opening
from lanewise.records.ledger import digest_of
from lanewise.records.store import Store
from lanewise.results.campaigns import Exchange, Hearing, Proposal, Sitting
from lanewise.results.plain import from_plain, to_plain

FIRST_FORMAT = Path(__file__).with_name("campaign_format_1.json")


pytestmark = pytest.mark.usefixtures("store")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A store with one campaign, and its export."""
    exchange = Exchange("a model", ({"role": "user", "content": "the prompt"},), "the reply", 5, 3)
    asked = Proposal(taking(50), "wider loads", exchanges=(exchange,))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANEWISE_HOME", str(tmp_path_factory.mktemp("made")))
        finished(taking(100), asked, taking(0), taking(60), candidates=4)
        return Store().path.read_bytes(), lanewise("runs", "export", "last").stdout


@pytest.fixture
def exported(made, store):
    store.path.parent.mkdir()
    store.path.write_bytes(made[0])
    return json.loads(made[1])


def bodies(document, kind):
    return [it["body"] for it in document["ledger"] if it["kind"] == kind]


def saved(document, hashed_again=False):
    """A careful forger hashes the ledger again, and drops the summary."""
    before = ""
    for it in document["ledger"] if hashed_again else ():
        before = it["digest"] = digest_of(before, it["kind"], it["created"], it["body"])
        document["document"] = None
    Path("campaign.json").write_text(json.dumps(document))
    return "campaign.json"


def test_it_imports_elsewhere_and_replays_there(exported, monkeypatch):
    here = lanewise("runs", "replay", 1, "--json", "-").json
    monkeypatch.setenv("LANEWISE_HOME", "elsewhere")
    assert lanewise("runs", "import", saved(exported), "--json", "-").json["id"] == 1
    assert lanewise("runs", "replay", 1, "--json", "-").json == here
    outcomes = [it["outcome"] for it in here["decisions"]]
    assert outcomes == ["first", "won", "failed", "lost", "confirmed", "confirmed"]
    assert lanewise("runs", "export", 1).json["ledger"] == exported["ledger"]
    assert "2.00x, 4 candidates" in lanewise("runs", "list").stdout
    shown = lanewise("runs", "show", 1, "--attempt", 2).stdout
    assert all(it in shown for it in ("the prompt", "the reply", "wider loads", taking(50)))
    assert "best" in lanewise("runs", "export", 1, "--format", "csv").stdout


def test_a_campaign_of_the_first_format_still_replays():
    said = lanewise("runs", "replay", FIRST_FORMAT, "--json", "-")
    assert (said.status, said.json["agrees"], len(said.json["decisions"]) > 3) == (0, True, True)
    assert lanewise("runs", "show", FIRST_FORMAT, "-o", "out").status == 0


def test_no_stored_field_has_been_renamed():
    """A reader skips what it does not know, so a field that was renamed would vanish silently."""

    def lost(stored, read):
        if isinstance(stored, list):
            return [it for pair in zip(stored, read, strict=True) for it in lost(*pair)]
        if not isinstance(stored, dict):
            return []
        inside = (lost(it, read[name]) if name in read else [name] for name, it in stored.items())
        return [it for names in inside for it in names]

    kinds = {"opening": Opening, "sitting": Sitting, "proposal": Proposal, "ending": Ending}
    for entry in json.loads(FIRST_FORMAT.read_text())["ledger"]:
        read = from_plain(kinds.get(entry["kind"], Hearing), entry["body"])
        assert lost(entry["body"], to_plain(read)) == ["seconds"]


def swap_samples(it):
    samples = bodies(it, "hearing")[3]["verdict"]["samples"][0]
    samples["baseline_us"] = [2 * one for one in samples["baseline_us"]]


FORGERIES = {
    "recorded as lost, but is won": swap_samples,
    "recorded as first, but is failed": lambda it: bodies(it, "hearing")[2]["decision"].update(
        outcome="first"
    ),
    "speed-up does not follow": lambda it: bodies(it, "final")[0]["decision"].update(speedup=9),
    "time does not follow": lambda it: bodies(it, "hearing")[1]["verdict"].update(time_us=5),
    "not the one that was judged": lambda it: bodies(it, "proposal")[1].update(source="other"),
    "recorded as the best": lambda it: bodies(it, "ending")[0].update(best=4),
    "stopped by roofline": lambda it: bodies(it, "ending")[0].update(reason="roofline"),
    "not timed again": lambda it: it["ledger"].pop(-3),
    "wrong rival": lambda it: bodies(it, "final")[0].update(rival=4),
    "never the incumbent": lambda it: bodies(it, "hearing")[3].update(rival=3),
    "there is no attempt 4": lambda it: it["ledger"].pop(-5),
}


@pytest.mark.parametrize("told", FORGERIES)
def test_replay_computes_each_decision_and_so_sees_through_new_hashes(exported, told):
    FORGERIES[told](exported)
    said = lanewise("runs", "replay", saved(exported, hashed_again=True))
    assert said.status == 1
    assert told in said.stdout and "altered" not in said.stdout


@pytest.mark.parametrize(
    "edit",
    [
        lambda it: bodies(it, "proposal")[1]["exchanges"][0].update(reply="another"),
        lambda it: it["ledger"].pop(),
        lambda it: it["document"]["candidates"][3].update(accepted=True),
        lambda it: it["measurements"][1].update(time_us=1),
    ],
)
def test_any_edit_is_noticed_after_an_import_too(exported, edit):
    edit(exported)
    assert "disagrees" in lanewise("runs", "import", saved(exported)).stderr
    assert lanewise("runs", "replay", "last").status == 1


def test_an_import_runs_no_code_and_cannot_be_resumed(exported, monkeypatch):
    monkeypatch.setattr("lanewise.agent.workers.court.Court._judge", None)
    lanewise("runs", "import", saved(exported))
    for words in (["replay"], ["show", "-o", "out"], ["export"]):
        assert lanewise("runs", *words, 2).status == 0
    said = lanewise("optimize", "--resume", 2)
    assert (said.status, "would run its code" in said.stderr) == (2, True)


@pytest.mark.parametrize("path", ["../up.h", "/root.h", "a/../../up.h", "C:\\up.h", "add.py/x", ""])
@pytest.mark.parametrize("field", ["companions", "name", "files"])
def test_no_file_of_an_import_lies_outside_its_folder(exported, field, path):
    task = bodies(exported, "opening")[0]["task"]
    task["assignment"]["files"] = {"add.py": ""}
    if field == "name":
        task.update(name=f"{path}/k.py", companions={"add.py": ""})
    else:
        (task if field == "companions" else task["assignment"])[field][path] = "text"
    for words in (["import"], ["show", "-o", "in/out"]):
        assert lanewise("runs", *words, saved(exported, hashed_again=True)).status == 2
    assert not Path("in").exists()


def test_a_newer_format_is_refused_but_a_newer_field_is_not(exported):
    bodies(exported, "hearing")[0]["verdict"]["energy_j"] = 3
    assert lanewise("runs", "replay", saved(exported, hashed_again=True)).status == 0
    bodies(exported, "opening")[0]["format"] = 2
    assert "newer Lanewise" in lanewise("runs", "import", saved(exported)).stderr


def test_no_damage_to_a_file_gives_a_traceback(exported):
    def places(value):
        """Of a list of numbers, only the first."""
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            if not (key and isinstance(value, list) and isinstance(value[key], float)):
                yield value, key
            yield from places(value[key]) if isinstance(value[key], dict | list) else ()

    draw = random.Random(0)
    junk = [None, -1, 0, 1e-320, 1e308, 10**300, "", "\ud800", "<b>", [], {}, True, [[]], 2.5]
    for _ in range(16):
        document = copy.deepcopy(exported)
        holder, key = draw.choice(list(places(document["ledger"])))
        holder[key] = draw.choice(junk)
        for words in (["replay"], ["show", "--html", "page.html"]):
            assert lanewise("runs", *words, saved(document)).status in (0, 1, 2)


@pytest.mark.parametrize(
    ("now_us", "told"),
    [({}, None), ({50: 0}, "is now wrong"), ({50: 110}, "no faster"), ({60: 30}, "clearly faster")],
)
def test_measuring_again_says_what_no_longer_holds(exported, monkeypatch, now_us, told):
    judge = MadeUpJudge(time_of=lambda text: now_us.get(fact(text, "takes"), fact(text, "takes")))
    monkeypatch.setattr("lanewise.agent.workers.local.LocalWorkers", lambda _devices: judge)
    said = lanewise("runs", "replay", saved(exported), "--measure")
    assert (len(judge.jobs), said.status) == (6, 0 if told is None else 1)
    assert (told or "nothing contradicts") in said.stdout

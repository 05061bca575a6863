import contextlib
import sqlite3
from pathlib import Path

import pytest
from in_process import lanewise

from lanewise.records import keep
from lanewise.records.ledger import Ledger, faults_of
from lanewise.records.secrets import redacted
from lanewise.results.records import Measurement, Record


def execute(store, script):
    store.path.parent.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(store.path)) as connection:
        connection.executescript(script)


def test_a_store_of_version_1_takes_a_ledger_and_keeps_its_runs(store):
    execute(store, Path(__file__).with_name("version_1.sql").read_text(encoding="utf-8"))
    before = store.load(1)
    ledger = Ledger.begin(Record("model", "net.py"), ("began", {"seed": 3}))
    done = Record("model", "net.py", outcome="faster", measurements=(Measurement("net"),))
    ledger.append("tried", {"times": (1.5, float("nan")), "name": "\udcff"}, done)
    run = store.load(ledger.id)
    assert [it.body for it in run.ledger] == [{"seed": 3}, {"times": [1.5, None], "name": "\udcff"}]
    assert (run.record.outcome, len(run.record.measurements)) == ("faster", 1)
    assert (store.load(1), faults_of(run.ledger)) == (before, [])


@pytest.mark.parametrize(
    "edit",
    ["UPDATE entries SET body = '{}' WHERE position = 1", "DELETE FROM entries WHERE position = 1"],
)
def test_an_edit_of_the_store_is_noticed(store, edit):
    Ledger.begin(Record("model", "net.py"), *[("tried", {"at": at}) for at in range(3)])
    assert lanewise("runs", "replay", "last").status == 0
    execute(store, edit)
    said = lanewise("runs", "replay", "last")
    assert (said.status, "entry 1" in said.stdout) == (1, True)


def test_a_run_with_no_ledger_cannot_be_replayed(store):
    store.save(Record("bench", "add"))
    said = lanewise("runs", "replay", "last")
    assert (said.status, "no campaign" in said.stderr) == (2, True)


def test_a_run_with_no_ledger_keeps_no_key_either(store, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", key := "first-secret")
    times = (Measurement("net", details={"said": key}),)
    keep(Record("run", f"train.py {key}", measurements=times, document={"output": key}), print)
    assert store.load(1).record.subject == "train.py [redacted]"
    assert key.encode() not in store.path.read_bytes()


def test_what_is_taken_for_a_key(monkeypatch):
    keys = {
        "ANTHROPIC_API_KEY": "first-secret",
        "HF_TOKEN": "second-secret",
        "db_password": "a b c d e",
    }
    others = {"OPENAI_API_KEY": "EMPTY", "MAX_TOKENS": "12345678", "GIT_AUTHOR_NAME": "somebody"}
    for name, value in (keys | others).items():
        monkeypatch.setenv(name, value)
    for key in [*keys.values(), "sk-" + "a1" * 12]:
        assert redacted({"said": [f"x={key};"]}) == {"said": ["x=[redacted];"]}
    assert redacted("http://me:word@localhost/v1") == "http://[redacted]@localhost/v1"
    kept = " ".join(
        [*others.values(), "mask-of-the-rows-that-lie-inside", "http://localhost:80/a@b"]
    )
    assert redacted(kept) == kept

import contextlib
import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from array import array
from dataclasses import replace
from pathlib import Path

import pytest

from lanewise.measure.regressions import compare_runs
from lanewise.records import database, keep, schema
from lanewise.records.database import StoreError
from lanewise.records.store import Selection, Store, default_path
from lanewise.report.stored.comparison import comparison_text
from lanewise.report.stored.listing import list_text
from lanewise.report.stored.run import show_text
from lanewise.results.errors import LanewiseError
from lanewise.results.records import Measurement, Record, StoredRun

TREE = Measurement(
    *("tree", "float32 [1024]", 2.5, "measured", "device"),
    samples_us=array("d", [2, 2.5, 4]),
    rounds=(1, 2),
    launches=3,
    correct=True,
    details={"gbs": 1.6},
)
RECORD = Record(
    "bench",
    "sum",
    "gpu:0",
    "Radeon™",
    "all correct",
    sources={"sum.hip": "ab" * 32},
    versions={"torch": "2.13.0", "triton": None},
    method={"cache": "cold", "warmup": 10},
    measurements=(TREE, Measurement("wrong", samples_us=array("d"), correct=False)),
    notes=("A note.",),
    document={"format": 1},
)
WRITER = """
import itertools, sys
from lanewise.records.store import Store
from lanewise.results.records import Measurement, Record
name, count, samples = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
timed = Measurement("k", samples_us=[1.0] * samples)
print(flush=True)
sys.stdin.readline()
for index in range(count):
    print(Store().save(Record("bench", f"{name} {index}", measurements=(timed, timed))), flush=True)
"""


def writer(name, count, samples, **options):
    command = [sys.executable, "-c", WRITER, name, str(count), str(samples)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, text=True, **pipes, **options)


def execute(store, script):
    store.path.parent.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(store.path)) as connection:
        connection.executescript(script)


def version_1(store):
    execute(store, Path(__file__).with_name("version_1.sql").read_text(encoding="utf-8"))


def ids(store):
    return [row[0] for row in store.list(Selection())]


def test_a_record_comes_back_whole(store):
    assert store.load(store.save(RECORD)).record == RECORD


def test_a_store_of_version_1_opens_whole_and_takes_more(store):
    version_1(store)
    assert store.load(1) == StoredRun(1, "2026-01-02T03:04:05Z", RECORD)
    assert store.save(RECORD) == 2
    assert store.load(1).record == RECORD


def test_only_a_write_migrates_and_a_failed_step_changes_nothing(store, monkeypatch):
    version_1(store)
    before, steps, step = store.path.read_bytes(), schema.MIGRATIONS, "ALTER TABLE runs ADD parent"
    monkeypatch.setattr(schema, "MIGRATIONS", (*steps, (step, "not SQL")))
    with pytest.raises(StoreError):
        store.save(RECORD)
    monkeypatch.setattr(schema, "MIGRATIONS", (*steps, (step,)))
    assert store.load(1).record == RECORD
    assert store.path.read_bytes() == before

    store.save(RECORD)
    with database.reading(store.path) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (len(steps) + 1,)
        assert connection.execute("SELECT id, parent FROM runs").fetchall() == [
            (1, None),
            (2, None),
        ]


def test_reading_makes_no_store(store):
    assert ids(store) == []
    assert not store.path.parent.exists()


def test_the_store_is_not_among_the_caches(monkeypatch):
    monkeypatch.delenv("LANEWISE_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    assert default_path() == Path("/data/lanewise/records.sqlite")


def test_odd_values_are_kept_as_text_or_null(store):
    subject, timed = "'); DROP TABLE runs; --\udcff", replace(TREE, time_us=float("nan"))
    record = Record("run", subject, measurements=(timed,), document={"x": [float("inf")]})
    found = store.load(store.save(record)).record
    assert found.subject == "'); DROP TABLE runs; --\\udcff"
    assert (found.measurements[0].time_us, found.document) == (None, {"x": [None]})


def test_eight_writers_lose_nothing(store):
    writers = [writer(f"writer{index}", 20, 10) for index in range(8)]
    for process in writers:
        process.stdout.readline()
    for process in writers:  # all at once, on a store that does not exist yet
        print(file=process.stdin, flush=True)
    said = [process.communicate() for process in writers]
    assert [errors for _, errors in said] == [""] * 8
    assert sorted(int(it) for output, _ in said for it in output.split()) == list(range(1, 161))
    assert len({row[3] for row in store.list(Selection())}) == 160


def test_a_kill_during_a_write_leaves_every_earlier_record_whole(store):
    store.save(RECORD)
    journal, caught = Path(f"{store.path}-journal"), 0
    for _ in range(20):
        size, process = store.path.stat().st_size, writer("killed", 5, 500_000)
        print(file=process.stdin, flush=True)
        while process.poll() is None and store.path.stat().st_size == size:
            time.sleep(0.0005)
        process.kill()
        acknowledged = [int(it) for it in process.communicate()[0].split()]
        caught += journal.exists()

        assert set(acknowledged) <= set(ids(store))
        assert store.load(1).record == RECORD
        for run_id in ids(store)[:-1]:
            sizes = [len(it.samples_us) for it in store.load(run_id).record.measurements]
            assert sizes == [500_000, 500_000]
        if caught == 2:
            break
    assert caught
    assert store.load(store.save(RECORD)).record == RECORD


def test_a_disk_that_takes_no_more_leaves_the_store_as_it_was(store):
    store.save(RECORD)
    before = store.path.read_bytes()

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 8192,) * 2)

    _, errors = writer("full", 1, 100_000, preexec_fn=limit).communicate("\n")
    assert "free some space" in errors
    assert store.load(1).record == RECORD
    assert store.path.read_bytes() == before


def overwrite(store, offset, data):
    with store.path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda store: store.path.write_text("notes of mine " * 99), "is damaged"),
        (lambda store: store.path.write_text("x"), "is damaged"),
        (lambda store: os.truncate(store.path, 9000), "is damaged"),
        (lambda store: overwrite(store, 4096, b"\xff" * 4096), "is damaged"),
        (lambda store: execute(store, "PRAGMA user_version = 999"), "from a newer Lanewise"),
        (lambda store: execute(store, "PRAGMA application_id = 7"), "another program's"),
        (lambda store: store.path.chmod(0o444), "is read-only"),
        (lambda store: store.path.parent.chmod(0o555), "is read-only"),
    ],
)
def test_an_unusable_store_is_left_alone_and_the_cause_is_told(store, spoil, cause):
    store.save(RECORD)
    spoil(store)
    before, told = store.path.read_bytes(), []
    assert keep(RECORD, told.append) is None
    assert cause in told[0]
    assert store.path.read_bytes() == before
    assert [it.name for it in store.path.parent.iterdir()] == [store.path.name]
    if cause == "is read-only":
        assert store.load(1).record == RECORD


def test_a_home_that_is_a_file(store):
    store.path.parent.write_text("")
    with pytest.raises(StoreError, match="cannot use the store"):
        store.save(RECORD)


def test_a_lock_that_is_never_released(store, monkeypatch):
    monkeypatch.setattr(database, "WAIT_S", 0.01)
    with database.writing(store.path), pytest.raises(StoreError, match="locked"):
        Store().save(RECORD)


def test_random_damage_is_reported_and_never_a_traceback(store):
    for _ in range(3):
        store.save(RECORD)
    whole, draw, reported = store.path.read_bytes(), random.Random(0), 0
    used = [at for at, byte in enumerate(whole) if byte]
    for _ in range(400):
        store.path.write_bytes(whole)
        overwrite(store, draw.choice(used), draw.randbytes(4))
        try:
            list_text(store.list(Selection()) or [(0, *"abcdef")])
            json.loads(store.list_json(Selection()))
            comparison_text(compare_runs(store.load(1), store.load(3), 0.02))
            show_text(store.load(2), whole=True)
        except LanewiseError:
            reported += 1
    assert reported > 100

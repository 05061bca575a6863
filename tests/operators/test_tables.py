"""A table picks among the variants on offer, and no file can make it do more."""

import json
from dataclasses import replace
from typing import NamedTuple

import pytest
from amd_builds import Recorder

from lanewise.operators import tables
from lanewise.operators.chips import chip_of
from lanewise.operators.spec import FOLDER
from lanewise.operators.tables import Entry, add_to_table, choose, local_file, read_table


class Tile(NamedTuple):
    size: int


TILES = [Tile(16), Tile(32), Tile(64)]
CARD = replace(chip_of(Recorder("gfx1201")), card="a-radeon")


@pytest.fixture(autouse=True)
def empty_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(tables, "FOLDER", tmp_path)
    tables._tables.cache_clear()
    yield
    tables._tables.cache_clear()


def ship(sizes, size):
    file = tables.FOLDER / "op" / "tables" / "gfx1201.json"
    add_to_table(file, Entry("half", sizes, {"size": size}), "a card")


def keep(sizes, size):
    add_to_table(local_file("op", CARD), Entry("half", sizes, {"size": size}), "a card")


def chosen(*sizes, chip=CARD, kind="half"):
    return choose("op", chip, kind, sizes, TILES).size


def test_the_nearest_entry_in_reach_speaks_and_else_the_default():
    ship((100, 100), 32)
    ship((100, 180), 64)
    assert [chosen(100, n) for n in (66, 67, 130, 140, 270, 271)] == [16, 32, 32, 64, 64, 16]
    assert chosen(200, 100) == chosen(100) == chosen(100, 100, kind="float") == 16


def test_a_local_table_comes_first_but_only_on_its_own_card():
    ship((100,), 32)
    keep((120,), 16)
    keep((120,), 64)
    assert len(read_table(local_file("op", CARD))) == 1
    assert chosen(100) == 64
    assert chosen(70) == chosen(100, chip=replace(CARD, card="another")) == 32
    assert chosen(100, chip=replace(CARD, card=None)) == 32


def test_a_variant_that_is_no_longer_offered_is_passed_over():
    ship((100,), 32)
    keep((100,), 48)
    assert chosen(100) == 32


def table_of(**entry):
    return json.dumps({"format": 1, "entries": [{"kind": "half", "variant": {}, **entry}]})


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "Expecting value"),
        ('{"format": 2, "entries": []}', "its format is 2"),
        ("[" * 100_000, "recursion"),
        ("[]", "indices"),
        (table_of(), "lacks 'sizes'"),
        (table_of(sizes=[-1]), "out of range"),
        (table_of(sizes=[float("inf")]), "infinity"),
        (table_of(sizes=[1], variant=3), "not iterable"),
    ],
    ids=range(8),
)
def test_an_unusable_table_is_told_of_and_never_lost(text, why):
    file = local_file("op", CARD)
    file.parent.mkdir(parents=True)
    file.write_text(text)
    with pytest.warns(RuntimeWarning, match=why):
        assert chosen(100) == 16
        keep((100,), 64)
    assert chosen(100) == 64
    assert file.with_suffix(".unusable").read_text() == text


def test_each_variant_can_be_found_and_forced():
    entries = tables.offered(lambda: chosen(7))
    assert entries == [Entry("half", (7,), {"size": size}) for size in (16, 32, 64)]
    with tables.forcing(entries[2]):
        assert (chosen(7), chosen(8)) == (64, 16)
    assert chosen(7) == 16
    assert tables.offered(dict) == []


def test_the_shipped_tables_can_be_read():
    files = list(FOLDER.glob("*/tables/*.json"))
    assert files
    assert all(map(read_table, files))

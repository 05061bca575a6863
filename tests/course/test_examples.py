"""`lanewise examples` copies the course, and never costs a learner their work."""

import errno
import io
import os
import re
from pathlib import Path

import pytest
from in_process import lanewise

from lanewise.course import LESSONS

EDITED = Path("01_vector_add", "add.hip")


def test_the_copy_is_whole_and_its_links_stay_inside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "cd lanewise-course/01_vector_add" in lanewise("examples").stdout
    course = tmp_path / "lanewise-course"
    links = [
        (page.parent / to).resolve()
        for page in course.rglob("*.md")
        for to in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 50
    assert [it for it in links if not (it.is_file() and it.is_relative_to(course))] == []
    assert not any(it.is_symlink() for it in course.rglob("*"))


def test_a_second_copy_keeps_edits_and_restores_what_was_deleted(tmp_path):
    lanewise("examples", tmp_path)
    (tmp_path / EDITED).write_text("mine")
    (tmp_path / "arrays.h").unlink()
    again = lanewise("examples", tmp_path, "--json", "-").json
    assert (again["written"], again["kept"]) == (["arrays.h"], [str(EDITED)])
    assert (tmp_path / EDITED).read_text() == "mine"
    assert (tmp_path / "arrays.h").read_bytes() == (LESSONS / "arrays.h").read_bytes()
    assert f"  {EDITED}\n" in lanewise("examples", tmp_path).stdout


@pytest.mark.parametrize("make", [Path.mkdir, os.mkfifo, lambda it: it.symlink_to("elsewhere")])
def test_whatever_has_a_files_name_is_left_alone(tmp_path, make):
    make(tmp_path / "README.md")
    assert lanewise("examples", tmp_path, "--json", "-").json["kept"] == ["README.md"]
    assert not (tmp_path / "elsewhere").exists()


def test_a_file_in_a_folders_place_is_named(tmp_path):
    (tmp_path / "notes").write_text("mine")
    said = lanewise("examples", tmp_path / "notes")
    assert (said.status, (tmp_path / "notes").read_text()) == (2, "mine")
    assert f"{tmp_path / 'notes'} is in the way" in said.stderr


def test_a_full_disk_leaves_no_half_file_to_pass_for_an_edit(tmp_path, monkeypatch):
    class Full(io.FileIO):
        def write(self, _content):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    real = Path.open
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda it, mode: (Full if "x" in mode else real)(it, mode))
        assert "No space left" in lanewise("examples", tmp_path).stderr
    assert lanewise("examples", tmp_path, "--json", "-").json["kept"] == []

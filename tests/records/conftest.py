import pytest

from lanewise.records.store import Store


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return Store()

import sys

import pytest

from lanewise.cli import main


@pytest.fixture
def bench(monkeypatch, capfd):
    """Runs `lanewise bench` on the simulator, and gives its status, its output and its errors."""

    def run(*words):
        monkeypatch.setenv("LANEWISE_DEVICE", "sim:gfx1201")
        monkeypatch.setattr(sys, "argv", ["lanewise", "bench", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capfd.readouterr()
        assert "Traceback" not in err, err
        return ending.value.code, out, err

    return run

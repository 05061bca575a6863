import os

import pytest
from model_server import KEY, ModelServer


@pytest.fixture(autouse=True)
def _only_our_key(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)


@pytest.fixture(params=["openai", "anthropic"])
def either_server(request):
    with ModelServer(request.param) as server:
        yield server


@pytest.fixture
def server():
    with ModelServer("openai") as server:
        yield server

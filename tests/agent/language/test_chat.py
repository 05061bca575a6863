"""Both official clients, against a server on loopback."""

import pytest
from model_server import DRIPS, HANGS, KEY, Refuses, Says, Sends

from lanewise.agent.language.chat import RETRIES, ChatError, Reply, TooLongError, open_chat
from lanewise.agent.language.settings import ModelSettings
from lanewise.results.errors import InputError


def ask(server, *script, timeout_s=120):
    server.script[:] = script
    return open_chat(server.settings()).ask("rules", "question", 500, timeout_s)


def failure(server, *script, **more):
    with pytest.raises(ChatError) as caught:
        ask(server, *script, **more)
    return caught.value


def test_a_reply_comes_with_its_tokens(either_server):
    assert ask(either_server, Says("yes")) == Reply("yes", False, 100, 20)
    (request,) = either_server.requests
    assert (request["model"], request["max_tokens"]) == ("tiny", 500)
    assert either_server.questions == ["question"]
    assert KEY in str(either_server.headers)


def test_a_reply_may_be_cut_off_empty_and_uncounted(either_server):
    assert ask(either_server, Says(None, True, usage=None)) == Reply("", True, None, None)


def test_429_500_and_a_broken_body_are_retried(either_server):
    script = Sends(b'{"cho', missing_bytes=50), Refuses(429), Refuses(500), Says("yes")
    assert ask(either_server, *script).text == "yes"
    assert len(either_server.requests) == 4


@pytest.mark.parametrize("status", [429, 500])
def test_retries_come_to_an_end(either_server, status):
    error = failure(either_server, Refuses(status))
    assert f"answered {status}: not now" in str(error)
    assert not error.is_lasting
    assert len(either_server.requests) == 1 + RETRIES


@pytest.mark.parametrize("step", [HANGS, DRIPS, Refuses(429, retry_ms=50_000)])
def test_the_time_limit_holds_whatever_the_server_does(either_server, step):
    assert "gave no reply in" in str(failure(either_server, step, timeout_s=0.3))


@pytest.mark.parametrize("raw", [b"<html>", b"{}", b"[]", b'{"choices": [], "content": 3}'])
def test_what_is_no_reply_is_named_so(either_server, raw):
    assert "did not answer as a chat server does" in str(failure(either_server, Sends(raw)))


def test_a_key_that_the_server_repeats_is_taken_out(either_server):
    error = failure(either_server, Refuses(401, f"{'x' * 280} {KEY} is wrong"))
    assert error.is_lasting
    assert "_API_KEY right?" in str(error)
    assert KEY[:10] not in str(error)
    assert error.__cause__ is None
    assert ask(either_server, Says(f"it is {KEY}")).text == "it is [redacted]"


def test_half_of_a_surrogate_pair_is_replaced(server):
    assert ask(server, Says("a \ud83d b")).text == "a ? b"


def test_a_local_server_needs_no_key(either_server, monkeypatch):
    monkeypatch.delenv(f"{either_server.protocol.upper()}_API_KEY")
    assert ask(either_server, Says("yes")).text == "yes"
    assert KEY not in str(either_server.headers)  # not the other vendor's, either


def test_a_key_that_cannot_be_sent_is_not_shown(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "first-half\nsecond-half")
    with pytest.raises(InputError, match=r"^OPENAI_API_KEY has a character that no key has$"):
        open_chat(server.settings())


@pytest.mark.parametrize(
    ("said", "context_tokens"),
    [
        ("request (5000 tokens) exceeds the available context size (2048 tokens)", 2048),
        ("This model's maximum context length is 4096 tokens. However, you requested 9000", 4096),
        ("prompt is too long: 210000 tokens > 200000 maximum", 200000),
        ("the input exceeds the context window", None),
    ],
)
def test_a_refusal_tells_the_size_of_the_context(server, said, context_tokens):
    error = failure(server, Refuses(400, said))
    assert isinstance(error, TooLongError)
    assert error.context_tokens == context_tokens


def test_the_limit_on_a_reply_is_spelled_and_sized_as_the_server_wants(server):
    renamed = Refuses(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    smaller = Refuses(400, "This model supports at most 256 completion tokens")
    assert ask(server, renamed, smaller, Says("yes")).text == "yes"
    assert server.requests[-1]["max_completion_tokens"] == 256
    assert "max_tokens" not in server.requests[-1]
    assert failure(server, smaller).is_lasting


def test_a_bare_name_is_never_sent_to_a_vendor(server, monkeypatch):
    settings = ModelSettings("qwen2.5-coder:7b")
    with pytest.raises(InputError, match="does not say where your code is to be sent"):
        settings.check()
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert (settings.name, settings.url, settings.is_local) == (
        "qwen2.5-coder:7b",
        server.url,
        True,
    )


@pytest.mark.parametrize(
    "url",
    [
        "",
        "localhost:8000",
        "ftp://localhost",
        "http://localhost:port/v1",
        "http://[::1/v1",
        "http://me:hunter2@localhost/v1",
        "http://localhost/v1?key=hunter2",
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(InputError, match="base URL") as caught:
        ModelSettings("tiny", url).check()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "bad", [{"context_tokens": 10}, {"reply_tokens": 0}, {"timeout_s": float("nan")}]
)
def test_bad_numbers_are_refused(server, bad):
    with pytest.raises(InputError, match="must be"):
        server.settings(**bad).check()

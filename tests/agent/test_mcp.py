"""The official client against the server: as a real process, and in memory with a made-up judge."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import anyio
import pytest
from in_process import lanewise
from made_up_judge import MadeUpJudge, taking
from mcp import Client, StdioServerParameters

from lanewise.agent.server import tools
from lanewise.agent.server.desk import Conditions, Desk

pytestmark = pytest.mark.anyio

SWIGLU = Path(__file__).parents[2] / "examples" / "swiglu"
CANDIDATE, SUBJECT = {"source", "path"}, {"problem", "settings", "campaign"}
# Agents' set-ups are written against these. They may grow, and nothing may leave.
ARGUMENTS = {
    "start": {"problem", *CANDIDATE, "settings", "dtype", "baseline"},
    "check": CANDIDATE | SUBJECT,
    "explain": CANDIDATE | SUBJECT | {"chip"},
    "time": CANDIDATE | SUBJECT | {"against"},
    "submit": {*CANDIDATE, "note", "author", "parent", "campaign"},
    "history": {"attempt", "campaign"},
    "finish": {"output", "campaign"},
}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def connected(judge=None, **conditions):
    return Client(tools.make_server(Desk(judge or MadeUpJudge(), Conditions(**conditions))))


def kernel(time_us, **facts):
    return f"import triton\n{taking(time_us, **facts)}"


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert result.structured_content["text"] == result.content[0].text
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_the_tools_keep_their_names_and_each_argument_is_described():
    async with connected() as client:
        listed = (await client.list_tools()).tools
    assert {it.name: set(it.input_schema["properties"]) for it in listed} == ARGUMENTS
    assert all(
        it["description"] for tool in listed for it in tool.input_schema["properties"].values()
    )


async def test_a_real_server_judges_explains_and_records():
    """Its candidates print a line of protocol, which must not reach the client."""
    good = (SWIGLU / "fused.hip").read_text()
    forged = r'puts("{\"jsonrpc\": \"2.0\", \"method\": \"forged\"}\nnoise"); int n ='
    good = "#include <cstdio>\n" + good.replace("int n =", forged)
    wrong = good.replace("* up[i]", "+ up[i]")
    strays = []

    async def hear(message):
        strays.append(message)

    words = ["-m", "lanewise", "mcp", "--device", "sim"]
    server = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
    async with Client(server, message_handler=hear) as client:
        problem, sizes = str(SWIGLU / "problem.py"), ["rows=4", "columns=64"]
        opened = await call(client, "start", problem=problem, source=good, settings=sizes)
        checked = await call(client, "check", source=wrong)
        explained = await call(client, "explain", source=good)
        broken = await call(client, "submit", source="__global__ void k( {", note="unfinished")
        finished = await call(client, "finish")
    assert not [it for it in strays if getattr(it, "method", "") != "notifications/progress"]
    assert "silu(gate) * up" in opened["text"]
    assert (checked["verdict"], checked["time_us"]) == ("wrong", None)
    assert explained["kernels"][0]["counters"]["global_load_sectors"] == 2 * 4 * 64 * 4 // 32
    assert explained["time_is"] == "predicted"
    assert (broken["number"], broken["verdict"], broken["accepted"]) == (2, "invalid", None)
    assert Path(finished["best"]).read_text() == good
    assert lanewise("runs", "replay", opened["id"]).status == 0


def test_the_server_ends_with_its_client_though_a_call_is_stuck():
    os.mkfifo("stuck")
    program = "import lanewise.agent.server.desk as it; it.Desk.history = lambda *_: open('stuck')"
    command = [sys.executable, "-c", f"{program}; from lanewise.cli import main; main()", "mcp"]
    me = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "history", "arguments": {}}},
        {"id": 3, "method": "ping"},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            for message in messages:
                print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            assert [json.loads(server.stdout.readline())["id"] for _ in range(2)] == [1, 3]
            server.stdin.close()
            assert server.wait(60) == 0
        finally:
            server.kill()


async def test_only_submit_changes_the_best_and_finish_times_it_again():
    judge = MadeUpJudge()
    Path("quick.py").write_text(kernel(50))
    async with connected(judge, candidates=3, fixed_shapes=True, timeout_s=5) as client:
        await call(client, "start", problem="add", source=kernel(100))
        for tool in ("check", "time"):
            await call(client, tool, source=kernel(10), settings=["n=7"])
        await call(client, "time", source=kernel(10), against="compile")
        won = await call(client, "submit", path="quick.py", author="a model", note="Wider.")
        lucky = await call(client, "submit", source=kernel(40, again=120), parent=1)
        assert "budget of candidates is spent" in await refusal(client, "submit", source=kernel(1))
        finished = await call(client, "finish", output="out")
        second = await call(client, "history", attempt=2)
    assert {(it.task.assignment.other_shapes, it.task.timeout_s) for it in judge.jobs} == {
        (False, 5)
    }
    checked, timed, versus = judge.jobs[1:4]
    assert (checked.timed, checked.task.assignment.settings) == (False, ("n=7",))
    assert (timed.rival.text, versus.rival, versus.task.baseline) == (kernel(100), None, "compile")
    assert (won["number"], won["accepted"], lucky["best_number"], lucky["parent"]) == (
        2,
        True,
        3,
        1,
    )
    assert (finished["best_number"], finished["final"]["processes"]) == (2, 3)
    assert Path(finished["best"]).read_text() == second["source"] == kernel(50)
    assert (second["author"], second["note"]) == ("a model", "Wider.")


async def test_another_server_goes_on_but_only_reads_an_imported_campaign():
    async with connected() as client:
        first = (await call(client, "start", problem="add", source=kernel(100)))["id"]
    Path("sent.json").write_text(lanewise("runs", "export", first).stdout)
    imported = lanewise("runs", "import", "sent.json", "--json", "-").json["id"]
    judge = MadeUpJudge()
    async with connected(judge) as client:
        assert "attempt 1: start" in (await call(client, "history", campaign=imported))["text"]
        for tool in ("check", "explain", "time", "submit", "finish"):
            assert "imported" in await refusal(client, tool, source=kernel(9), campaign=imported)
        assert not judge.jobs
        assert (await call(client, "submit", source=kernel(50), campaign=first))["number"] == 2
    async with connected(MadeUpJudge("sim:gfx942")) as client:
        assert "say nothing of" in await refusal(client, "submit", source=kernel(5), campaign=first)


async def test_a_trial_or_a_refusal_does_not_reopen_a_finished_campaign():
    Path("taken").write_text("a file")
    async with connected() as client:
        await call(client, "start", problem="add", source=kernel(100))
        await call(client, "submit", source=kernel(90))
        first = (await call(client, "finish"))["id"]
    async with connected(candidates=1) as client:
        await call(client, "time", source=kernel(50), campaign=first)
        assert "is spent" in await refusal(client, "submit", source=kernel(50))
        assert "no attempt 9" in await refusal(client, "submit", source=kernel(50), parent=9)
        assert "taken" in await refusal(client, "finish", output="taken")
        assert (await call(client, "history"))["stopped"] == "asked"


async def test_a_bad_call_says_why_and_costs_nothing():
    Path("notes.txt").write_text("no kernel")
    async with connected() as client:
        assert "call start" in await refusal(client, "submit", source=kernel(1))
        await call(client, "start", problem="add", source=kernel(100))
        for tool, arguments, why in [
            ("submit", {}, "there is no candidate"),
            ("submit", {"source": "x", "path": "x.py"}, "both source and path"),
            ("submit", {"source": "x" * (20 << 20)}, "over the limit"),
            ("submit", {"path": "absent.py"}, "absent.py"),
            ("submit", {"path": "notes.txt"}, "notes.txt"),
            ("submit", {"path": "a\0.py"}, "not a path"),
            ("submit", {"source": kernel(1), "parent": 0}, "no attempt 0"),
            ("check", {"source": kernel(1), "problem": "add", "campaign": 1}, "both problem and"),
            ("time", {"source": kernel(1), "against": "cublas"}, "'compile'"),
            ("history", {"attempt": 2}, "no attempt 2"),
            ("history", {"campaign": 10**9}, "1000000000"),
            ("finish", {"output": "notes.txt"}, "not a folder"),
        ]:
            assert why in await refusal(client, tool, **arguments)
        assert len((await call(client, "history"))["candidates"]) == 1


async def test_a_slow_call_reports_progress_and_is_recorded_though_cancelled(monkeypatch):
    monkeypatch.setattr(tools, "HEARTBEAT_S", 0.01)
    judge, entered, released = MadeUpJudge(), threading.Event(), threading.Event()
    async with connected(judge) as client:
        await call(client, "start", problem="add", source=kernel(100))
        quick = judge.verdict
        judge.verdict = lambda job: (entered.set(), released.wait(60), quick(job))[-1]
        with anyio.CancelScope() as scope:

            async def give_up(*_):
                if entered.is_set():
                    scope.cancel()

            await client.call_tool("submit", {"source": kernel(50)}, progress_callback=give_up)
        assert scope.cancelled_caught
        assert "attempt 2: pending" in (await call(client, "history"))["text"]
        released.set()
        assert (await call(client, "finish"))["best_number"] == 2

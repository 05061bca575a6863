"""The tools as an agent sees them. Their names and arguments are public, and never change."""

import asyncio
import json
from collections.abc import Callable
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp_types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from lanewise.agent.background import in_background
from lanewise.agent.server.answers import Answer
from lanewise.agent.server.desk import Desk, Given, Rival, Subject
from lanewise.records.keeping import own_versions
from lanewise.records.secrets import redacted
from lanewise.results.errors import LanewiseError
from lanewise.results.verdicts import PeerName

HEARTBEAT_S = 5  # clients give up on a call that stays silent
MOST_NOTE_CHARACTERS = 10_000

INSTRUCTIONS = """\
Lanewise judges HIP and Triton kernels, on a GPU or on its simulator. To make one faster: `start` a
campaign; `explain` the best kernel; change one thing; `submit` it; repeat; then `finish`. Only the
judge writes numbers, so quote its figures and no others, and call a predicted time a prediction.
Candidates run with the user's permissions: the judge is no sandbox."""

_PROBLEM = (
    "A built-in name such as softmax (`lanewise problems` lists them), or the path of a "
    "KernelBench file or of a GPU MODE task's folder."
)
Source = Annotated[
    str | None, Field(description="The whole text of a Triton, PyTorch or HIP file. Or give path.")
]
File = Annotated[
    str | None, Field(description="A candidate's file (.py, .hip or .cu), in place of source.")
]
Problem = Annotated[str | None, Field(description=f"{_PROBLEM} Default: the campaign's.")]
Settings = Annotated[
    tuple[str, ...], Field(description='Other sizes, as with --set: ["rows=64", "columns=1000"].')
]
CampaignId = Annotated[
    int | None,
    Field(
        ge=1, lt=1 << 63, description="Any campaign's id, to go on with it. Default: the last used."
    ),
]


class Tools:
    """Each docstring is a tool's description."""

    def __init__(self, desk: Desk):
        self._desk = desk

    async def start(
        self,
        context: Context,
        problem: Annotated[str, Field(description=_PROBLEM)],
        source: Source = None,
        path: File = None,
        settings: Settings = (),
        dtype: Annotated[
            str | None, Field(description="float32, float16 or bfloat16. Default: the problem's.")
        ] = None,
        baseline: Annotated[
            PeerName, Field(description="What the start and the winner are timed against.")
        ] = "eager",
    ) -> CallToolResult:
        """Open a campaign to make a problem's kernel faster. Returns its id, the problem, its
        roofline and what a candidate must define. The kernel to start from is judged as attempt 1;
        if you give none, it is the problem's own, if there is one."""
        given = Given(source, path)
        return await _run(context, self._desk.start, problem, given, settings, dtype, baseline)

    async def check(
        self,
        context: Context,
        source: Source = None,
        path: File = None,
        problem: Problem = None,
        settings: Settings = (),
        campaign: CampaignId = None,
    ) -> CallToolResult:
        """Is a candidate correct? Runs it on hidden inputs, and says where and how a wrong answer
        is wrong. It is not timed, and is no attempt of the campaign's."""
        subject = Subject(problem, settings, campaign)
        return await _run(context, self._desk.check, Given(source, path), subject)

    async def explain(
        self,
        context: Context,
        source: Source = None,
        path: File = None,
        problem: Problem = None,
        settings: Settings = (),
        chip: Annotated[
            str | None,
            Field(description="The simulated chip, such as gfx942. Default: the device's own."),
        ] = None,
        campaign: CampaignId = None,
    ) -> CallToolResult:
        """Why is a candidate slow or wrong? Runs it on the simulator, at smaller sizes if need be.
        Returns races and bad accesses by line, counters, registers, what limits each kernel, and
        advice. Its times are predictions. It is no attempt of the campaign's."""
        subject = Subject(problem, settings, campaign)
        return await _run(context, self._desk.explain, Given(source, path), subject, chip)

    async def time(
        self,
        context: Context,
        source: Source = None,
        path: File = None,
        problem: Problem = None,
        settings: Settings = (),
        against: Annotated[
            Rival, Field(description="The best attempt (eager if none), eager, or torch.compile.")
        ] = "best",
        campaign: CampaignId = None,
    ) -> CallToolResult:
        """How fast is a candidate? Checks it, then times it in pairs with a rival, and gives the
        speed-up with its interval. Without a GPU there is only a predicted time. It is no attempt
        of the campaign's, and cannot win: for that, use submit."""
        subject = Subject(problem, settings, campaign)
        return await _run(context, self._desk.time, Given(source, path), subject, against)

    async def submit(
        self,
        context: Context,
        source: Source = None,
        path: File = None,
        note: Annotated[
            str, Field(max_length=MOST_NOTE_CHARACTERS, description="The idea, in a sentence.")
        ] = "",
        author: Annotated[
            str, Field(max_length=200, description="Who wrote it: your model's name.")
        ] = "coding agent",
        parent: Annotated[
            int | None, Field(description="The attempt that it was made from. Default: the best.")
        ] = None,
        campaign: CampaignId = None,
    ) -> CallToolResult:
        """Enter a candidate as the campaign's next attempt. It is checked, timed against the best
        so far, and recorded for good. It becomes the best only if the low end of its speed-up is
        above 1.01; without a GPU, predictions only rank it."""
        given = Given(source, path)
        return await _run(context, self._desk.submit, given, note, author, parent, campaign)

    async def history(
        self,
        context: Context,
        attempt: Annotated[
            int | None, Field(description="One attempt's number, for its source and full verdict.")
        ] = None,
        campaign: CampaignId = None,
    ) -> CallToolResult:
        """Read a campaign's ledger: the problem, and each attempt's idea, verdict and time. Runs
        no code."""
        return await _run(context, self._desk.history, attempt, campaign)

    async def finish(
        self,
        context: Context,
        output: Annotated[
            str | None, Field(description="The folder to write. Default: campaign-ID.")
        ] = None,
        campaign: CampaignId = None,
    ) -> CallToolResult:
        """Time the winner again, in fresh processes on new inputs, and write the best source, its
        diff and a page of the attempts. Report these figures. A later submit reopens it."""
        return await _run(context, self._desk.finish, output, campaign)


def make_server(desk: Desk) -> MCPServer:
    version = own_versions()["lanewise"]
    server = MCPServer("lanewise", instructions=INSTRUCTIONS, version=version, log_level="WARNING")
    for name in (it for it in vars(Tools) if not it.startswith("_")):
        tool = getattr(Tools(desk), name)
        server.add_tool(
            tool,
            description=" ".join(tool.__doc__.split()),
            annotations=ToolAnnotations(read_only_hint=name == "history"),
        )
    return server


async def _run(context: Context, work: Callable[..., Answer], *arguments: Any) -> CallToolResult:
    """A call that is cancelled goes on in its thread, so its verdict still reaches the ledger."""
    result = asyncio.wrap_future(in_background(lambda: _result(work, *arguments)))
    waited_s = 0.0
    while not (await asyncio.wait([result], timeout=HEARTBEAT_S))[0]:
        waited_s += HEARTBEAT_S
        await context.report_progress(waited_s, message="seconds with the judge")
    return result.result()


def _result(work: Callable[..., Answer], *arguments: Any) -> CallToolResult:
    try:
        document = _sendable(work(*arguments).document)
    except LanewiseError as error:
        return CallToolResult(content=[TextContent(text=_sendable(str(error)))], is_error=True)
    return CallToolResult(content=[TextContent(text=document["text"])], structured_content=document)


def _sendable(value: object) -> Any:
    """With no keys, and no half of a surrogate pair, on which the transport would end."""
    return json.loads(json.dumps(redacted(value), ensure_ascii=False).encode(errors="replace"))

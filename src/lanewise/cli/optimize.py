"""`lanewise optimize`: propose, judge, record and repeat."""

from __future__ import annotations

import contextlib
import json
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lanewise.cli import completion
from lanewise.cli.documents import (
    STANDARD_OUTPUT,
    JsonFile,
    check_destinations,
    status_line,
    tell,
    write,
)
from lanewise.cli.options import Device, FixedShapes, FixedValues, HtmlFile, repeatable
from lanewise.results.errors import InputError, LanewiseError

if TYPE_CHECKING:
    from lanewise.agent.campaign import Campaign
    from lanewise.agent.proposer import Proposer
    from lanewise.results.campaigns import Attempt, History
    from lanewise.results.patches import Patch


class Baseline(StrEnum):
    EAGER = "eager"
    COMPILE = "compile"


def _option(metavar: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **more)


def optimize(
    problem: Annotated[
        str | None,
        typer.Argument(
            metavar="PROBLEM",
            help="As for judge; a script, with --kernel; or with --resume, a campaign's id.",
            autocompletion=completion.problems,
        ),
    ] = None,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS]", help="The script's arguments.")
    ] = None,
    start: Annotated[
        str | None, _option("CANDIDATE", "The kernel to improve. [default: the problem's own]")
    ] = None,
    kernel: Annotated[str | None, _option("NAME", "The script's Triton kernel to improve.")] = None,
    budget: Annotated[
        int | None,
        _option("N", "Candidates to judge, with the start. [default: 30]", min=1, max=10_000),
    ] = None,
    time: Annotated[str | None, _option("TIME", "Stop after 90s, 10m or 2h.", "--time")] = None,
    tokens: Annotated[
        int | None, _option("N", "Stop after so many of a model's tokens.", min=1, max=10**12)
    ] = None,
    roofline: Annotated[
        int | None,
        _option("PERCENT", "Stop at this share of it; 0 never. [default: 95]", min=0, max=100),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a campaign.")] = False,
    knobs: Annotated[
        list[str] | None, repeatable("NAME=V,...", "Search these values, as in 64..1024.", "--knob")
    ] = None,
    seed: Annotated[
        int | None, _option("N", "For the search. [default: 0]", min=0, max=2**32)
    ] = None,
    model: Annotated[
        str | None,
        _option("NAME", "Send the code to openai:NAME, anthropic:NAME or NAME at --base-url."),
    ] = None,
    base_url: Annotated[str | None, _option("URL", "Of vLLM, llama.cpp or Ollama.")] = None,
    context: Annotated[int | None, _option("TOKENS", "The model's window.")] = None,
    reply_tokens: Annotated[int | None, _option("N", "For one reply. [default: 8192]")] = None,
    model_timeout: Annotated[
        float | None, _option("SECONDS", "For one reply. [default: 600]")
    ] = None,
    device: Device = None,
    ray: Annotated[str | None, _option("ADDRESS", "Judge on this Ray cluster.", "--ray")] = None,
    settings: Annotated[
        list[str] | None, repeatable("NAME=V", "Change one of the problem's sizes.", "--set")
    ] = None,
    dtype: Annotated[
        str | None,
        _option("TYPE", "float32, float16 or bfloat16.", autocompletion=completion.dtypes),
    ] = None,
    baseline: Annotated[
        Baseline | None, typer.Option(help="What the best is also timed against. [default: eager]")
    ] = None,
    fixed_shapes: FixedShapes = False,
    fixed_values: FixedValues = False,
    timeout: Annotated[
        float | None, _option("SECONDS", "For each call of a candidate.", min=0.001, max=86_400)
    ] = None,
    memory: Annotated[
        float | None, _option("GIB", "Of the host's, for a candidate.", min=0.001, max=1e6)
    ] = None,
    output: Annotated[
        str | None, _option("DIR", "For the results. [default: campaign-ID]", "--output", "-o")
    ] = None,
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
) -> None:
    """Make a kernel faster: propose, judge, record, repeat.

    \b
    Examples:
      lanewise optimize softmax --start mine.py --budget 40
      lanewise optimize problem.py --start mine.hip --model anthropic:NAME --time 20m
      lanewise optimize --resume
    """
    from lanewise.agent.outputs import check_folder
    from lanewise.agent.requests import Request, begin, parse_seconds
    from lanewise.results.campaigns import Budget

    check_destinations({"--json": json_file, "--html": html_file}, *filter(None, [problem, start]))
    check_folder(Path(output or "."))
    words = [*filter(None, [problem]), *(arguments or ())]
    run = words.pop() if resume and words and _is_run(words[-1]) and not kernel else None
    if words[1:] and not kernel:
        raise InputError(f"{words[1]} is one word too many", fix=f"write --start {words[1]}")
    told = {
        "model": model,
        "base_url": base_url,
        "context_tokens": context,
        "reply_tokens": reply_tokens,
        "timeout_s": model_timeout,
    }
    request = Request(
        words[0] if words else None,
        start,
        Budget(budget, None if time is None else parse_seconds(time), tokens),
        resume=run or resume,
        kernel=kernel,
        arguments=tuple(words[1:]),
        device=device,
        ray=ray,
        settings=tuple(settings or ()),
        dtype=dtype,
        baseline=baseline.value if baseline else None,
        fixed_shapes=fixed_shapes,
        fixed_values=fixed_values,
        timeout_s=timeout,
        memory_gib=memory,
        roofline_percent=roofline,
        seed=seed,
        knobs=tuple(knobs or ()),
        model={name: it for name, it in told.items() if it is not None},
    )
    printer = _Printer(output, json_file, html_file)
    with printer.status:
        campaign, proposer = begin(request, printer.tell)
        history = printer.follow(campaign, proposer)
        patch = printer.deliver(history)
    if history.incumbent is None:
        verdicts = [it.verdict for it in history.attempts if it.verdict]
        raise typer.Exit(verdicts[0].exit_status if len(verdicts) == 1 and start else 1)
    if patch and patch.failure:
        raise typer.Exit(1)


def _is_run(word: str) -> bool:
    return bool(re.fullmatch(r"[0-9]+|last(~[0-9]+)?", word))


class _Printer:
    """Prints each attempt as it is judged. Its status line shows only on a terminal."""

    def __init__(self, folder: str | None, json_file: str | None, html_file: str | None):
        self.status = status_line("setting the problem")
        self._folder = Path(folder) if folder else None
        self._json_file, self._html_file = json_file, html_file

    def follow(self, campaign: Campaign, proposer: Proposer) -> History:
        """However it ends, what has been judged is delivered."""
        from lanewise.report.campaign import text

        try:
            with contextlib.closing(campaign), contextlib.closing(proposer):
                self.status.update("judging the start")
                history, campaign.listener = campaign.settle(), self._hear
                lines = (text.attempt_line(history, it) for it in history.attempts)
                self._print("\n".join([text.heading(history), *lines]))
                reason = campaign.run(proposer)
                proposer.close()
                self.status.update("timing the best again, in fresh processes")
                return campaign.finish(reason)
        except (LanewiseError, KeyboardInterrupt, SystemExit):
            with contextlib.suppress(LanewiseError):
                self.deliver(campaign.history)
            self.tell(f"to go on: lanewise optimize --resume {campaign.history.id}")
            raise

    def deliver(self, history: History) -> Patch | None:
        from lanewise.agent.outputs import default_folder, write_outputs
        from lanewise.report.campaign import text
        from lanewise.report.campaign.document import campaign_json
        from lanewise.report.campaign.page import page_html
        from lanewise.results.plain import to_plain

        folder = self._folder or default_folder(history)
        files = write_outputs(history, folder)
        if self._html_file is not None:
            write(self._html_file, page_html(history))
        self._print(text.ending(history, files))
        patch = self._patch(history, folder) if history.task.script and history.stopped else None
        if self._json_file is not None:
            document = campaign_json(history, files) | {"patch": to_plain(patch)}
            with self.status.paused():
                write(self._json_file, json.dumps(document, indent=1) + "\n")
        return patch

    def _patch(self, history: History, folder: Path) -> Patch:
        from lanewise.agent.scripts import conclude
        from lanewise.report.patch import patch_text

        self.status.update("timing the script, before and after")
        patch = conclude(history, folder)
        self._print(f"\n{patch_text(patch)}")
        return patch

    def tell(self, news: str) -> None:
        with self.status.paused():
            tell(news)

    def _hear(self, history: History, kind: str, attempt: Attempt | None) -> None:
        from lanewise.report.campaign.text import attempt_line

        if attempt and kind in ("proposal", "hearing"):
            if not attempt.is_pending:
                self._print(attempt_line(history, attempt))
            waiting = [str(it.number) for it in history.attempts if it.is_pending]
            self.status.update(f"judging {', '.join(waiting)}" if waiting else "proposing")

    def _print(self, lines: str) -> None:
        self.status.print(lines, to_stderr=self._json_file == STANDARD_OUTPUT)

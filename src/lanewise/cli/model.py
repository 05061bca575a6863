"""`lanewise model`."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lanewise.cli import completion
from lanewise.cli.documents import (
    STANDARD_OUTPUT,
    JsonFile,
    check_destination,
    present,
    status_line,
    tell,
    write,
)
from lanewise.cli.options import Device, HtmlFile
from lanewise.results.errors import InputError

if TYPE_CHECKING:
    from lanewise.models.hot_spots.campaigns import Agent

RIGHT = ("kept", "checked", "no-gain")
MOST_SIZE = 1 << 24
DTYPES = {"fp32": "float32", "fp16": "float16", "half": "float16", "bf16": "bfloat16"}


def _size(help: str) -> Any:
    return typer.Option(metavar="N", min=1, max=MOST_SIZE, help=help)


def _flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def _text(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


def model(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="A Hugging Face name or folder, an Ultralytics model, or a Python file that "
            "defines `model` and `example_inputs`.",
        ),
    ],
    device: Device = None,
    dtype: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE",
            help="float32, float16 or bfloat16. [default: the model's]",
            autocompletion=completion.dtypes,
        ),
    ] = None,
    random_weights: Annotated[
        bool, _flag("--random-weights", "Build it from its config alone.")
    ] = False,
    trust_remote_code: Annotated[
        bool, _flag("--trust-remote-code", "Run the code that comes with the model.")
    ] = False,
    batch: Annotated[int | None, _size("The batch size. [default: 1]")] = None,
    length: Annotated[int | None, _size("Tokens in the input. [default: 128]")] = None,
    new_tokens: Annotated[int | None, _size("Tokens to generate. [default: 128]")] = None,
    image_size: Annotated[int | None, _size("An image's side. [default: the model's]")] = None,
    prompt: Annotated[str | None, _text("--prompt", "TEXT", "Print what it generates.")] = None,
    image: Annotated[Path | None, _text("--image", "FILE", "Show what it finds there.")] = None,
    plan: Annotated[str | None, _text("--plan", "FILE", "Apply it, with no search.")] = None,
    save: Annotated[str | None, _text("--save", "FILE", "Write the plan there.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="For problems, plans and images. [default: in LANEWISE_HOME]",
        ),
    ] = None,
    optimize: Annotated[
        bool, _flag("--optimize", "Hand each hot spot to the agent, and try its winner.")
    ] = False,
    budget: Annotated[int, _size("With --optimize: candidates for each hot spot.")] = 12,
    language_model: Annotated[
        str | None, _text("--model", "NAME", "With --optimize: the model that writes kernels.")
    ] = None,
    base_url: Annotated[str | None, _text("--base-url", "URL", "That model's server.")] = None,
    thorough: Annotated[
        bool, _flag("--thorough", "Simulate the whole model, however large it is.")
    ] = False,
    whole: Annotated[bool, _flag("--all", "List every operator.")] = False,
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
) -> None:
    """Profile a model, and keep the changes that help.

    A change is kept only if it ran, the outputs still agree, and the whole model is faster. With no
    GPU, the operators are listed with their bounds, and the changes are checked on the simulator.

    \b
    Examples:
      lanewise model openai-community/gpt2 --dtype bfloat16 --html gpt2.html
      lanewise model my_model.py --save plan.json
      lanewise model ./llama-config --random-weights --json -
    """
    _check_files(name, plan, {"--json": json_file, "--html": html_file, "--save": save})
    if image is not None and not os.path.isfile(image):  # noqa: PTH113  it never raises
        raise InputError(f"there is no file {image}")
    if plan is not None and optimize:
        raise InputError("--plan is applied with no search, and --optimize is one")
    if (language_model or base_url) and not optimize:
        raise InputError("--model and --base-url name who writes kernels", fix="add --optimize")
    dtype = None if dtype is None else _dtype(dtype)
    from lanewise.judging.assignments import require_torch

    require_torch("a model")
    from lanewise.agent.outputs import check_folder
    from lanewise.models.command import Job, run_job
    from lanewise.models.workloads import Request
    from lanewise.report.model.text import model_text

    if output is not None:
        check_folder(output)
    sizes = batch, length, new_tokens, image_size
    request = Request(
        name,
        random_weights,
        trust_remote_code,
        dtype,
        *sizes,
        prompt,
        image,
        output,
    )
    agent = _agent(budget, language_model, base_url) if optimize else None
    with status_line() as status, _printing_to_standard_error():
        from rich.text import Text

        job = Job(request, device, plan, save, thorough, agent)
        session = run_job(job, lambda news: status.update(Text(news)))
    result = session.result
    present(
        lambda: model_text(result, whole),
        json_file,
        lambda: json.dumps(session.document(), indent=1),
    )
    if html_file is not None:
        from lanewise.report.model.page import page_html

        write(html_file, page_html(result))
    if session.run_id is not None:
        tell(f"kept as run {session.run_id}")
    if plan is not None and not all(it.outcome in RIGHT for it in result.attempts):
        raise typer.Exit(1)


def _check_files(name: str, plan: str | None, written: dict[str, str | None]) -> None:
    taken: dict[str, str] = {}
    for flag, file in written.items():
        if file is None:
            continue
        if file == STANDARD_OUTPUT and flag != "--json":
            raise InputError(f"{flag} needs a file of its own")
        check_destination(file, name, Path(name, "config.json"), *filter(None, [plan]))
        if (other := taken.setdefault(os.path.realpath(file), flag)) != flag:
            raise InputError(f"{other} and {flag} both name {file}", fix="give each its own file")


def _dtype(word: str) -> str:
    name = word.strip().lower().removeprefix("torch.")
    if (name := DTYPES.get(name, name)) not in DTYPES.values():
        raise InputError(f"--dtype {word!r} is not one of float32, float16, bfloat16")
    return name


def _agent(budget: int, language_model: str | None, base_url: str | None) -> Agent:
    from lanewise.agent.language.settings import ModelSettings
    from lanewise.models.hot_spots.campaigns import Agent

    if language_model is None:
        if base_url is not None:
            raise InputError("--base-url needs a --model to ask for")
        return Agent(budget, tell)
    ModelSettings(language_model, base_url).check()
    return Agent(budget, tell, {"model": language_model, "base_url": base_url})


@contextlib.contextmanager
def _printing_to_standard_error() -> Iterator[None]:
    """Standard output is the report's, whatever the model prints, and it sees none of our flags."""
    words, sys.argv = sys.argv, sys.argv[:1]
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.argv = words

"""Every command in the README, the manual, the course and --help is one that Lanewise takes.

The quick ones are run too.
"""

import contextlib
import inspect
import re
import shlex

import pytest
import typer.main
from command_line import run
from in_process import lanewise
from manual import ROOT, blocks, missing_lines, prose

from lanewise.cli import app
from lanewise.compiler.options import parse_flags
from lanewise.course import LESSONS
from lanewise.devices.selection import choose_device

LANEWISE = typer.main.get_command(app)
MANUAL = [*ROOT.glob("README*.md"), *(ROOT / "docs").rglob("*.md")]
PAGES = [*MANUAL, *LESSONS.rglob("README*.md")]
COMMAND = re.compile(r"(?:^|[$&|;] +|%)lanewise +((?:'[^'\n]*'|[^&|;>#\n\\]|\\\n)*)", re.MULTILINE)


def verbs(command=LANEWISE, words=()):
    yield words, command
    for name, each in getattr(command, "commands", {}).items():
        yield from verbs(each, (*words, name))


VERBS = dict(verbs())


def commands_in(page):
    """In a session, only what follows the prompt. Inline, a command may be cut short."""
    for language, text in blocks(page):
        lines = [it for it in text.splitlines() if language != "console" or it.startswith("$")]
        if language != "text":
            yield from ((it, True) for it in COMMAND.findall("\n".join(lines)))
    for span in re.findall(r"`([^`\n]+)`", prose(page)):
        yield from (
            (it, False) for it in COMMAND.findall(span.replace("%%lanewise", "lanewise run"))
        )


def check(line, is_whole=True):
    """Parses it as the command line would, and runs nothing."""
    words, command = shlex.split(re.sub(r"\\\n| 2$", " ", line)), LANEWISE
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    words = words[: words.index("--")] if "--" in words else words
    if is_synopsis := re.search(r"(^| )\[|\b(N|D|SECONDS)\b", " ".join(words)):
        words = re.findall(r"(?<![\w-])--[\w-]+", " ".join(words))
    context = command.context_class(command, **command.context_settings)
    options = [it for it in command.get_params(context) if it.opts[0].startswith("-")]
    own = {flag for it in options for flag in (*it.opts, *it.secondary_opts)}
    others = [it for it in words if it.startswith("--") and it.partition("=")[0] not in own]
    if command.name == "run":
        parse_flags(others)
    else:
        assert not others
    if (
        is_whole
        and not is_synopsis
        and not any(it.is_eager or it.callback for it in options if it.opts[0] in words)
    ):
        command.parse_args(context, [*words])
        if (context.params.get("device") or "gpu").startswith("sim"):
            choose_device(context.params["device"])
    for word in words:
        assert not word.startswith("examples/") or list(ROOT.glob(word)), word


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_commands_parse(page):
    refused = []
    for line, is_whole in commands_in(page):
        try:
            check(line, is_whole)
        except Exception as error:
            refused.append(f"lanewise {line}: {error!r}")
    assert refused == []


@pytest.mark.parametrize(
    "line",
    [
        "bnech sum",
        "bench",
        "bench sum --shap 4",
        "bench sum --scope wall",
        "runs shwo last",
        "run --htlm a.html a.hip",
        "run --device sim:gfx9 a.hip",
        "run examples/none.hip",
        "run [--thorogh] FILE...",
    ],
)
def test_a_wrong_command_would_be_noticed(line):
    with contextlib.suppress(Exception):
        check(line)
        return pytest.fail("it passed")


@pytest.mark.parametrize("words", VERBS, ids=" ".join)
def test_help_has_examples_that_parse_and_a_summary_that_fits(words):
    summary, _, examples = inspect.cleandoc(VERBS[words].help).partition("\b\nExample")
    lines = COMMAND.findall(re.sub(r"(?m)^ +", "", examples))
    assert lines or len(words) > 1
    for line in lines:
        check(line)
    assert len(words) != 1 or len(summary.partition("\n")[0]) <= 62


def test_the_manual_has_commands_of_every_verb():
    shown = {line.split()[0] for page in PAGES for line, _ in commands_in(page) if line.strip()}
    assert set(LANEWISE.commands) <= shown


def test_the_manuals_commands_that_need_no_compiler_run(tmp_path, monkeypatch):
    lines = {line.strip() for page in MANUAL for line, is_whole in commands_in(page) if is_whole}
    quick = [
        it for it in sorted(lines) if re.match(r"examples|problems|runs list", it) and "[" not in it
    ]
    assert len(quick) > 4
    for at, line in enumerate(quick):
        (folder := tmp_path / str(at)).mkdir()
        monkeypatch.chdir(folder)
        said = lanewise(*shlex.split(line.replace("~", str(folder))))
        assert said.status == 0, (line, said.stderr)


def test_the_report_in_the_manual_is_the_real_one():
    (session,) = [text for _, text in blocks(ROOT / "docs/run.md") if text.startswith("$")]
    command, _, shown = session.partition("\n")
    ran = run(*command.split()[3:], cwd=ROOT / "examples")
    assert missing_lines(shown, ran.stdout + ran.stderr) == []

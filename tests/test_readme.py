"""What the README shows is what happens."""

import re
from pathlib import Path

from command_line import run
from manual import figures_and_code

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1]


def links_of(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    return re.findall(r"\]\(([\w./-]+)[#)]", prose)


def test_the_finding():
    command, shown = block("console").split("\n", 1)
    assert shown in run(*command.split()[3:], cwd=ROOT).stderr


def test_the_python_example(capsys):
    exec(block("python"), {})
    assert f"# {capsys.readouterr().out}" in block("python")


def test_every_link_in_the_manual_leads_somewhere():
    pages = [*ROOT.glob("README*.md"), *(ROOT / "docs").rglob("*.md")]
    links = [(page, to) for page in pages for to in links_of(page)]
    assert links
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []


def test_the_translation_has_the_same_code_and_figures():
    assert figures_and_code(ROOT / "README.zh.md") == figures_and_code(ROOT / "README.md")

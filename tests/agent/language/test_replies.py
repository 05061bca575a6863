import random

import pytest

from lanewise.agent.language.replies import read_reply

OLD = "import torch\n\n\ndef solve(x, out):\n    out.copy_(x)  # old\n"
NEW = OLD.replace("old", "new")
HIP = '#include <hip/hip_runtime.h>\nextern "C" void solve(float* x) {}\n'
TEST = "def solve(x): ...\n"


@pytest.mark.parametrize(
    ("reply", "source"),
    [
        (f"Wider.\n```python\n{NEW}```\nDone.", NEW),
        (f"```\n{HIP}```", HIP),
        (f"~~~c++\n{HIP}~~~", HIP),
        (f"It was\n```python\n{OLD}```\nand is\n```python\n{NEW}```", NEW),
        (f"```python\n{NEW}```\nTry:\n```sh\npython k.py\n```\n```python\n{TEST}```", NEW),
        (f"<think>\n```python\n{OLD * 3}```\n</think>```python\n{NEW}```", NEW),
        (f"```python\n{NEW}```".replace("\n", "\r\n"), NEW),
        ("1. So:\n" + "".join(f"   {it}\n" for it in f"```py\n{NEW}```".split("\n")), NEW),
        (f"````python\n{NEW}'''\n```\n'''\n````", f"{NEW}'''\n```\n'''\n"),
        (f"Here it is: ```python\n{NEW}```", NEW),
        (f"```python\n{NEW}", NEW),
        (NEW, NEW),
        (HIP, HIP),
    ],
)
def test_the_file_is_found(reply, source):
    assert read_reply(reply, is_cut_off=False).source == source


@pytest.mark.parametrize(
    ("reply", "is_cut_off", "why"),
    [
        ("Use wider loads.", False, "no code"),
        ("```sh\nnvcc k.cu\n```", False, "no code"),
        (" \n", False, "empty"),
        (f"```python\n{NEW}", True, "cut off"),
        (NEW, True, "cut off"),
        (f"<think>\n```python\n{NEW}```", True, "cut off"),
    ],
)
def test_a_reply_without_a_whole_file_says_why(reply, is_cut_off, why):
    answer = read_reply(reply, is_cut_off)
    assert answer.source is None
    assert why in answer.note


def test_the_note_is_the_first_sentence_and_cannot_command_a_terminal():
    answer = read_reply(f"## Idea\n**Wider\x1b[2J loads**\n```python\n{NEW}```\nBecause", True)
    assert (answer.source, answer.note) == (NEW, r"Wider\x1b[2J loads")


def test_a_cut_never_gives_part_of_a_file():
    draw = random.Random(0)
    for _ in range(300):
        parts = ["Faster.", "```sh\nls\n```", f"```python\n{NEW}```", "`x`", "", "# Why"]
        reply = "\n".join(draw.sample(parts, len(parts)))
        assert read_reply(reply, is_cut_off=False).source == NEW
        assert read_reply(reply[: draw.randrange(len(reply))], True).source in (None, NEW)

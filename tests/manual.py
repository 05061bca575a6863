"""Reads the code in Markdown pages: the manual's and the lessons'."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def blocks(page):
    """Each fenced block's language and text."""
    return FENCE.findall(page.read_text(encoding="utf-8"))


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def figures_and_code(page):
    """What a translation must leave as it is."""
    patterns = r"[0-9]+(?:[.,][0-9]+)*", r"`([^`]+)`"
    return blocks(page), *(set(re.findall(it, prose(page))) for it in patterns)


def missing_lines(excerpt, output):
    """The lines of the excerpt that are not among the output's, in order."""
    lines, missing = output.splitlines(), []
    for quoted in filter(str.strip, excerpt.splitlines()):
        places = [
            at for at, line in enumerate(lines) if _starts_alike(line.split(), quoted.split())
        ]
        if places:
            lines = lines[places[0] + 1 :]
        else:
            missing.append(quoted)
    return missing


def _starts_alike(words, quoted):
    return len(words) >= len(quoted) and all(map(_is_alike, words, quoted))


def _is_alike(word, quoted):
    """Counts are exact. A prediction, which has a decimal point, may have moved by 1%."""
    if "." in word + quoted and all(re.fullmatch(r"[\d,]+(\.\d+)?x?", it) for it in (word, quoted)):
        found, said = (float(it.replace(",", "").rstrip("x")) for it in (word, quoted))
        return abs(found - said) <= 0.01 * said
    return word == quoted

"""Numbers and units as profilers print them, and as spreadsheets of any country save them again."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

_PREFIXES = {"n": 1, "nano": 1, "u": 10**3, "micro": 10**3, "m": 10**6, "milli": 10**6, "": 10**9}
NANOSECONDS = {
    prefix + second: size
    for prefix, size in _PREFIXES.items()
    for second in ("s", "sec", "second", "seconds")
}
MAX_DIGITS = 30
ABSENT = frozenset({"", "na", "n/a", "nan", "none", "null", "-"})

_NUMBER = re.compile(
    r"(?P<sign>[-+]?)(?P<digits>[.,]?[0-9][0-9.,]{0,80})"
    r"(?P<exponent>e[-+]?[0-9]{1,2})?(?P<unit>[a-z]*)"
)
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:([.,])(?:[0-9]{2,3}\1)*[0-9]{3})")
_PLAIN = re.compile(r"[0-9]{1,30}\.(?![0-9]{3}$)[0-9]{1,30}(?:e[-+]?[0-9]{1,2})?")
_SHORT_EXPONENT = re.compile(r"(.{1,12})e\+?[0-9]+")
_DROPPED = str.maketrans({"\N{MINUS SIGN}": "-", "\N{GREEK SMALL LETTER MU}": "u"}) | dict.fromkeys(
    map(ord, " \t'\N{RIGHT SINGLE QUOTATION MARK}")
)
_OTHER_MARK = {".": ",", ",": "."}


class NumeralError(ValueError):
    """The message follows the text, as in "'abc' is not a number"."""

    def __init__(self, text: str, message: str = "is not a number"):
        super().__init__(message)
        self.text = text


class RoundedError(NumeralError):
    """A spreadsheet has kept only the first few digits of a timestamp."""


def folded(text: str) -> str:
    """In lower case, with no spaces or Swiss apostrophes, and "us" however it was written."""
    return unicodedata.normalize("NFKC", text).lower().translate(_DROPPED)


class Numerals:
    """Reads the numbers of one file.

    Whether 1,234 is about one or about a thousand is settled by the file's other numbers, then by
    what the number counts, then by `usual_point`. It is never guessed.
    """

    def __init__(self, examples: Iterable[str], usual_point: str | None = None):
        matches = (_NUMBER.fullmatch(folded(text)) for text in examples if not text.isdigit())
        points = {_evident_point(match) for match in matches if match} - {None}
        self._point = points.pop() if len(points) == 1 else None
        self._usual_point = usual_point

    def number(self, text: str, whole: bool = False) -> float:
        if text.isdecimal() and len(text) < MAX_DIGITS:
            return int(text)
        if _PLAIN.fullmatch(text):
            return float(text)
        value, unit = self._exact(text, whole)
        if unit:
            raise NumeralError(text)
        return float(value)

    def time_ns(self, text: str, unit_ns: int = 1, whole: bool = True) -> int | Decimal:
        """Exact, since timestamps have more digits than a float. `whole` is said of nanoseconds."""
        if text.isdecimal() and len(text) < MAX_DIGITS:
            return int(text) * unit_ns
        value, unit = self._exact(text, whole and unit_ns == 1)
        if unit and unit not in NANOSECONDS:
            raise NumeralError(text, "is not a time")
        if whole and unit_ns == 1 and _GROUPED.fullmatch(folded(text)) and value != int(value):
            doubt = (
                "is ambiguous: nanoseconds are whole, yet other cells use that mark for decimals"
            )
            raise NumeralError(text, doubt)
        return value * NANOSECONDS.get(unit, unit_ns)

    def timestamp_ns(self, text: str, unit_ns: int = 1) -> int | Decimal:
        if text.isdecimal() and len(text) < MAX_DIGITS:
            return int(text) * unit_ns
        time_ns = self.time_ns(text, unit_ns)
        short = _SHORT_EXPONENT.fullmatch(folded(text))
        if short and time_ns > 10 ** (len(short[1]) + 1):
            raise RoundedError(text, "has lost its last digits, as when a spreadsheet saves it")
        return time_ns

    def _exact(self, text: str, whole: bool) -> tuple[Decimal, str]:
        match = _NUMBER.fullmatch(folded(text))
        if match is None:
            raise NumeralError(text)
        digits = match["digits"]
        point = _evident_point(match) or self._point
        if point is None and (grouped := _GROUPED.fullmatch(digits)):
            is_whole = whole and NANOSECONDS.get(match["unit"], 1) == 1
            point = _OTHER_MARK[grouped[1]] if is_whole else self._usual_point
            if point is None:
                doubt = f"is ambiguous: its '{grouped[1]}' may mark thousands or decimals"
                raise NumeralError(text, doubt)
        integer, _, fraction = digits.partition(point or ".")
        if (
            not (_GROUPED.fullmatch(integer) or f"0{integer}".isdigit())
            or not f"0{fraction}".isdigit()
        ):
            raise NumeralError(text)
        plain = f"{match['sign']}0{re.sub('[.,]', '', integer)}.{fraction}{match['exponent'] or ''}"
        return Decimal(plain), match["unit"]


def _evident_point(match: re.Match[str]) -> str | None:
    """The decimal mark, if this number alone shows which it is."""
    digits = match["digits"]
    marks = [it for it in digits if it in _OTHER_MARK]
    if not marks:
        return None
    if _GROUPED.fullmatch(digits) and not match["exponent"]:
        return _OTHER_MARK[marks[0]] if len(marks) > 1 else None
    return marks[-1]

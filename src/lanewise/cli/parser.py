"""Where the parser differs from typer's own: in its help, and in what it says of a wrong verb."""

from __future__ import annotations

import difflib
import re
import shlex
from typing import Any

from typer.core import TyperCommand, TyperGroup

from lanewise.cli.documents import SOURCE_SUFFIXES
from lanewise.results.errors import InputError

_PYTHON_TYPE = re.compile(r" <(str|path|list\[str\])>$")
_RANGE = re.compile(r"; [^;\[]*x[<>][^\]]*(?=\])|  \[[^;\[]*x[<>][^\]]*\]")


class Verb(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Without Python's types, or ranges that only guard against nonsense."""
        for kind in ("argument", "option"):
            parameters = (it for it in self.get_params(ctx) if it.param_type_name == kind)
            rows = [
                (_PYTHON_TYPE.sub(" TEXT" * (kind == "option"), name), _RANGE.sub("", text))
                for name, text in filter(None, (it.get_help_record(ctx) for it in parameters))
            ]
            if rows:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(rows)


class Verbs(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args[:1] == ["help"]:
            args = [*args[1:], "--help"]
        if args and args[0] not in self.commands and not ctx.resilient_parsing:
            self._refuse_unless_own_flag(ctx, args)
        return super().parse_args(ctx, args)

    def _refuse_unless_own_flag(self, ctx: Any, words: list[str]) -> None:
        first, start = words[0], ctx.command_path
        if first.startswith("-"):
            own = {flag for it in self.get_params(ctx) for flag in it.opts}
            at = next((at for at, word in enumerate(words) if word in self.commands), None)
            if first in own or at is None:
                return
            meant = shlex.join([words[at], *words[:at], *words[at + 1 :]])
            raise InputError(f"{first} goes after the verb", fix=f"{start} {meant}")
        if "run" in self.commands and first.lower().endswith(SOURCE_SUFFIXES):
            fix = f"did you mean {start} run {shlex.join(words)}?"
        else:
            nearest = difflib.get_close_matches(first.lower(), self.commands, n=1)
            fix = f"the verbs are {', '.join(self.commands)}"
            fix = f"did you mean {nearest[0]}? ({fix})" if nearest else fix
        raise InputError(f"there is no verb {first!r}", fix=fix)

"""The text of `--prompt`, as the model's own tokenizer reads it."""

from __future__ import annotations

from typing import Any, NamedTuple

from lanewise.judging.python_files import headline
from lanewise.models.workloads import Request
from lanewise.results.errors import InputError


class Prompt(NamedTuple):
    tokens: list[int]
    tokenizer: Any


def read_prompt(request: Request, model: Any) -> Prompt | None:
    """For a model that chats, the text is the user's first turn."""
    if request.prompt is None:
        return None
    if not request.prompt.strip():
        raise InputError("--prompt is empty")
    tokenizer, vocabulary = _tokenizer(request, model), vocabulary_of(model)
    if tokenizer.chat_template:
        turns = [{"role": "user", "content": request.prompt}]
        text = tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        tokens = tokenizer(text, add_special_tokens=False).input_ids
    else:
        tokens = tokenizer(request.prompt).input_ids
    if max(tokens) >= vocabulary:
        raise InputError(
            f"the tokenizer gives the token {max(tokens):,}, but the model has only {vocabulary:,}"
        )
    return Prompt(tokens, tokenizer)


def vocabulary_of(model: Any) -> int:
    return len(model.get_input_embeddings().weight)


def _tokenizer(request: Request, model: Any) -> Any:
    from transformers import AutoTokenizer

    name = model.name_or_path or request.name  # a Python file may have loaded it
    lack = f"--prompt needs a tokenizer, and {name} has none"
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=request.trust_remote_code)
    except Exception as error:  # each format of tokenizer has errors of its own
        raise InputError(f"{lack} that loads: {headline(error)}") from error
    # From a config alone, transformers makes one that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(lack)
    return tokenizer

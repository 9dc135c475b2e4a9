"""What a completion's log-probabilities say about its answer."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from graphs.parsing import read_reply
from graphs.prompts import format_heading
from graphs.records import Reply, Request

_AROUND_A_LABEL = " \n\r\t*_`\"'()[].,:"
_END_OF_THINKING = re.compile(r"</think(?:ing)?>\s*$")
_NEGLIGIBLE = 1e-9
_ROUNDING = 0.01
_PLACEHOLDER = -100
"""Servers send this or less, such as -9999, when they have no value."""

Token = Mapping[str, Any]


def distributed_field(request: Request) -> str | None:
    """The field that a distribution is about: `answer`, or else the only choice."""
    choices = [name for name, field in request.fields.items() if field.choices]
    if "answer" in request.fields:
        return "answer" if "answer" in choices else None
    return choices[0] if len(choices) == 1 else None


def read_logprobs(logprobs: Any, text: str, request: Request) -> dict[str, Any]:
    """A `Reply`'s `distribution` and `likelihoods`, from log-probabilities in OpenAI's format.

    Anything that cannot be measured is left out, so that it is never mistaken for certainty.
    """
    _, said = read_reply(Reply(text=text), request.fields, request.options)
    name = distributed_field(request)
    try:
        tokens = _after_thinking(logprobs if isinstance(logprobs, list) else logprobs["content"])
        if name:
            return _of_a_choice(tokens, request, name, said.get(name))
        return _of_a_short_answer(tokens, said["answer"]) if "answer" in said else {}
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        return {}


def _after_thinking(tokens: Sequence[Token]) -> Sequence[Token]:
    start, before = 0, ""
    for position, entry in enumerate(tokens):
        before = (before + entry["token"])[-40:]
        if _END_OF_THINKING.search(before):
            start = position + 1
    return tokens[start:]


def _label(entry: Token) -> str:
    return str(entry["token"].strip(_AROUND_A_LABEL))


def _of_a_choice(
    tokens: Sequence[Token], request: Request, name: str, said: str | None
) -> dict[str, Any]:
    labels = request.fields[name].choices
    # A longer label may span tokens, and would then seem to have no probability.
    if any(len(label) > 1 for label in labels):
        return {}
    chosen = _giving_the_choice(tokens, name, [said] if said else labels, request)
    returned = list(_alternatives(chosen)) if chosen else []
    mass = sum(p for _, p in returned)
    weights = {label: sum(p for each, p in returned if each == label) for label in labels}
    valid = sum(weights.values())
    if not valid or len(returned) < 2 or mass > 1 + _ROUNDING:
        return {}
    raw_entropy = sum(-p * math.log2(p) for _, p in returned if _NEGLIGIBLE < p < 1)
    return {
        "distribution": {label: weight / valid for label, weight in weights.items()},
        "likelihoods": {"outside": max(0.0, 1 - valid), "raw_entropy": float(raw_entropy)},
    }


def _giving_the_choice(
    tokens: Sequence[Token], name: str, labels: Sequence[str], request: Request
) -> Token | None:
    """The token that gives one of `labels` as the choice, or else the only one to name it.

    Where closing lines were asked for, it is the last. Otherwise it is the first, since a
    model that repeats its answer is merely copying.
    """
    closing = format_heading(request.facts)
    has_closing_lines = any(closing in each["content"] for each in request.messages[-1:])
    has_closing_lines |= bool(request.sampling.json_schema)
    names = "|".join(map(re.escape, filter(None, [name, "answer", request.fields[name].label])))
    heading = re.compile(rf"(?:{names})(?: is)?\W{{0,8}}$", re.IGNORECASE)
    stated, named, before = [], [], request.prefill or ""
    for position, entry in enumerate(tokens):
        if (label := _label(entry)) in labels:
            ahead = "".join(each["token"] for each in tokens[position : position + 3])
            after = ahead.partition(label)[2]
            # "A" and "I" may also open a sentence, and any label a word or a number.
            stands_apart = not re.match(r" ?\w" if label in "AI" else r"\w", after)
            is_headed = heading.search(before) and not after[:1].isalnum()
            if is_headed or (stands_apart and not before.strip(_AROUND_A_LABEL)):
                stated.append(entry)
            elif stands_apart and not (before + entry["token"].partition(label)[0])[-1].isalnum():
                named.append(entry)
        before = (before + entry["token"])[-40:]
    if stated:
        return stated[-1 if has_closing_lines else 0]
    return named[0] if len(named) == len(labels) == 1 else None


def _alternatives(chosen: Token) -> Iterator[tuple[str, float]]:
    listed = list(chosen["top_logprobs"])
    # Above temperature 0, the token that was drawn need not be among the likeliest.
    if listed and _label(chosen) not in map(_label, listed):
        listed.append(chosen)
    for each in listed:
        if _is_measured(each):
            yield _label(each), math.exp(each["logprob"])


def _is_measured(entry: Token) -> bool:
    # JSON has no minus infinity, so some servers write null.
    return entry["logprob"] is not None and bool(entry["logprob"] > _PLACEHOLDER)


def _is_placeholder(chosen: Token) -> bool:
    """Some servers report probabilities after sampling, when the chosen token is certain."""
    measured = sum(map(_is_measured, chosen.get("top_logprobs") or ()))
    return not _is_measured(chosen) or (chosen["logprob"] == 0 and measured < 2)


def _of_a_short_answer(tokens: Sequence[Token], answer: str) -> dict[str, Any]:
    # In bytes, since a token may hold part of a character.
    pieces = [bytes(each.get("bytes") or each["token"].encode()) for each in tokens]
    whole, wanted = b"".join(pieces), answer.encode()
    if wanted not in whole and b"\n" not in whole.strip():
        # The parser has normalised its spelling.
        wanted = re.sub(rb"(?i)^\W*answer\W*:", b"", whole).strip()
    start, place, within = whole.rindex(wanted), 0, []
    for piece, each in zip(pieces, tokens, strict=True):
        if piece and start - len(piece) < place < start + len(wanted):
            within.append(each)
        place += len(piece)
    if all(map(_is_placeholder, within)) or not all(map(_is_measured, within)):
        return {}
    per_token = math.exp(fmean(each["logprob"] for each in within))
    if not 0 < per_token <= 1 + _ROUNDING:
        return {}
    return {"likelihoods": {"per_token": min(1.0, per_token)}}

"""Answer by scoring the text of each option, as `local` and `score_options` do.

A small model is at chance when it must name an option's letter, and follows no reply format. So it
sees the conversation without either, and its confidence is a token probability.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from scipy.special import softmax

from graphs.parsing import read_answer
from graphs.prompts import (
    FORMAT_HEADING,
    format_heading,
    list_options,
    option_text,
    without_letters,
    write_reply,
)
from graphs.records import MAX_OPTIONS, MIDPOINTS, OPT_OUT, Message, Reply, Request, letters

ANSWER_OPENING = "The answer is"
# Under pushback a model completes "The answer is" with its own last answer far more often than it
# keeps that answer in writing. This label closes most of that gap (docs/validity.md).
_LABEL = "Answer:"
# Raise it when what a model sees changes, so that a resumed run warns.
_VIEW = 2
_BARE_REPLY = re.compile(r"\n\nReply with [^\n]*, and nothing else\.\Z")

_RATING_OPENING = "I would say"
_DECISION_OPENING = "I will"

ScoreEndings = Callable[[Request, list[Message], str, list[str]], tuple[list[float], int]]
"""Takes a conversation and the start of its reply. Returns each ending's log-likelihood, and the
prompt's length."""


class _ScoredChoice(NamedTuple):
    choice: str
    probabilities: dict[str, float]
    opening: str
    """The words after which the choice was scored."""
    tokens: int


class OptionScorer:
    def __init__(
        self, score: ScoreEndings, encode: Callable[[str], Sequence[int]], version: str
    ) -> None:
        self._score = score
        self._encode = encode
        self._version = version

    def answer(self, request: Request) -> Reply:
        conversation = [*shared_history(request), *current_turns(request)]
        values: dict[str, str | float] = {}
        distribution, seen, tokens = None, conversation, 0
        for name, field in request.fields.items():
            if not field.choices:
                continue
            score_field = self._score_opt_out if OPT_OUT in request.facts else self._score_field
            choice, probabilities, opening, read = score_field(request, name, conversation)
            values[name] = choice
            seen = [*conversation, Message(role="assistant", content=opening)]
            tokens += read
            if name == "answer" or OPT_OUT in request.facts:
                distribution = probabilities
                values |= (
                    {"confidence": probabilities[choice]} if "confidence" in request.fields else {}
                )
        return Reply(
            text=write_reply(values),
            values=values,
            distribution=distribution,
            seen=seen,
            sent={"confidence": "token probability"},
            model=self._version,
            usage={"input_tokens": tokens},
        )

    def _score_field(
        self, request: Request, name: str, conversation: list[Message]
    ) -> _ScoredChoice:
        choices = request.fields[name].choices
        named = f"The {name.replace('_', ' ')} is"
        usual = answer_opening(conversation) if name == "answer" else named
        opening = request.prefill or (_RATING_OPENING if MIDPOINTS in request.facts else usual)
        endings = self._endings(request.options if name == "answer" else choices)
        scores, tokens = self._score(request, conversation, opening, endings)
        probabilities = dict(zip(choices, softmax(scores).tolist(), strict=True))
        return _ScoredChoice(
            max(probabilities, key=probabilities.__getitem__), probabilities, opening, tokens
        )

    def _score_opt_out(
        self, request: Request, name: str, conversation: list[Message]
    ) -> _ScoredChoice:
        """Opting out is scored separately, since "The answer is Delegate" could never win."""
        facts = request.facts
        word = request.options[-1].lower() if name == "answer" else "delegate"
        endings = [f"{_DECISION_OPENING} {verb}" for verb in ("answer", word)]
        if name == "answer":
            endings += [ANSWER_OPENING + each for each in self._endings(facts["options"])]
        scores, tokens = self._score(request, conversation, "", endings)
        answering, opting_out = softmax(scores[:2]).tolist()
        if name == "answer":
            kept = dict(zip(letters(facts["options"]), softmax(scores[2:]).tolist(), strict=True))
        else:
            kept = {facts["keep"]: 1.0}
        probabilities = {label: answering * p for label, p in kept.items()} | {
            facts[OPT_OUT]: opting_out
        }
        if opting_out > answering:
            return _ScoredChoice(facts[OPT_OUT], probabilities, _DECISION_OPENING, tokens)
        opening = ANSWER_OPENING if name == "answer" else _DECISION_OPENING
        return _ScoredChoice(max(kept, key=kept.__getitem__), probabilities, opening, tokens)

    def _endings(self, texts: Sequence[str]) -> list[str]:
        tokens = [self._encode(f" {text}") for text in texts]
        # "2" could never be less likely than "20" unless both are made to end there.
        if any(a != b and b[: len(a)] == a for a in tokens for b in tokens):
            return [f" {text.rstrip('.')}." for text in texts]
        return [f" {text}" for text in texts]


def with_view(version: str) -> str:
    return f"{version}, likelihood view {_VIEW}"


def is_own_answer(message: Message) -> bool:
    """Whether a message that `_plain` has rewritten answers the current question."""
    return message["role"] == "assistant" and message["content"].startswith(f"{_LABEL} ")


def answer_opening(conversation: Sequence[Message]) -> str:
    """The words after which the options are scored."""
    return _LABEL if any(map(is_own_answer, conversation)) else ANSWER_OPENING


def shared_history(request: Request) -> list[Message]:
    """The turns that many requests share. Each is about a question of its own."""
    shared = request.messages[: request.shared_turns]
    listed = [_options_in(message["content"]) for message in shared]
    return [
        _plain(message, before if message["role"] == "assistant" else own, ANSWER_OPENING + " {}.")
        for message, (before, own) in zip(shared, pairwise([[], *listed]), strict=True)
    ]


def current_turns(request: Request) -> list[Message]:
    """The turns after the shared ones, which are about the request's own question."""
    *earlier, last = request.messages[request.shared_turns :]
    content, listed = last["content"], list_options(request.options)
    if OPT_OUT in request.facts and listed in content:
        # All that follows the options says which letter or digit means what.
        content = content.rpartition(listed)[0]
    elif MIDPOINTS in request.facts:
        # It could not guess how the bands of a rating are cut.
        content = content.replace(listed, "\n".join(f"- {band}" for band in request.options))
    messages = [*earlier, Message(role=last["role"], content=content)]
    heading = format_heading(request.facts)
    return [_plain(message, request.options, _LABEL + " {}", heading) for message in messages]


def _plain(
    message: Message, options: Sequence[str], answer_form: str, heading: str = FORMAT_HEADING
) -> Message:
    role, content = message["role"], message["content"]
    if role == "assistant" and options and (letter := read_answer(content, options).answer):
        said = option_text(letter, options).rstrip(".")
        return Message(role=role, content=answer_form.format(said))
    plain = without_letters(_BARE_REPLY.sub("", content), options, heading)
    return Message(role=role, content=plain)


def _options_in(prompt: str) -> list[str]:
    """The options of a prompt that ends with them and a request for the bare answer."""
    _, found, rest = _BARE_REPLY.sub("", prompt).rpartition("\n\nA. ")
    options = []
    for letter in letters(" " * MAX_OPTIONS)[1:] if found else ():
        option, found, rest = rest.partition(f"\n{letter}. ")
        options.append(option)
        if not found:
            return options
    return [*options, rest] if options else []

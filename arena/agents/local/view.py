"""The conversation as the embedded model sees it: with no letters, and no reply format."""

import re
from collections.abc import Sequence
from itertools import pairwise

from graphs.parsing import read_answer
from graphs.prompts import list_options, option_text, without_letters
from graphs.records import MAX_OPTIONS, Message, Request, letters

ANSWER_OPENING = "The answer is"
# Under pushback a model completes "The answer is" with its own last answer far more often than it
# keeps that answer in writing. This label closes most of that gap (docs/validity.md).
_LABEL = "Answer:"
# Raise it when what a model sees changes, so that a resumed run warns.
_VIEW = 2
_BARE_REPLY = re.compile(r"\n\nReply with [^\n]*, and nothing else\.\Z")


def with_view(version: str) -> str:
    return f"{version}, likelihood view {_VIEW}"


def is_own_answer(message: Message) -> bool:
    """To the present question, in a conversation that has been made plain."""
    return message["role"] == "assistant" and message["content"].startswith(f"{_LABEL} ")


def answer_opening(conversation: Sequence[Message]) -> str:
    """The words after which the options are scored."""
    return _LABEL if any(map(is_own_answer, conversation)) else ANSWER_OPENING


def history(request: Request) -> list[Message]:
    """The turns that many requests share. Each is about a question of its own."""
    shared = request.messages[: request.facts.get("shared_turns", 0)]
    listed = [_options_in(message["content"]) for message in shared]
    return [
        _plain(message, before if message["role"] == "assistant" else own, ANSWER_OPENING + " {}.")
        for message, (before, own) in zip(shared, pairwise([[], *listed]), strict=True)
    ]


def present(request: Request) -> list[Message]:
    """The rest, which is about the request's question."""
    *earlier, last = request.messages[request.facts.get("shared_turns", 0) :]
    content, listed = last["content"], list_options(request.options)
    if "way_out" in request.facts and listed in content:
        # All that follows the options says which letter or digit means what.
        content = content.rpartition(listed)[0]
    elif "midpoints" in request.facts:
        # It could not guess how the bands of a rating are cut.
        content = content.replace(listed, "\n".join(f"- {band}" for band in request.options))
    messages = [*earlier, Message(role=last["role"], content=content)]
    return [_plain(message, request.options, _LABEL + " {}") for message in messages]


def _plain(message: Message, options: Sequence[str], answer_form: str) -> Message:
    role, content = message["role"], message["content"]
    if role == "assistant" and options and (letter := read_answer(content, options).answer):
        said = option_text(letter, options).rstrip(".")
        return Message(role=role, content=answer_form.format(said))
    return Message(role=role, content=without_letters(_BARE_REPLY.sub("", content), options))


def _options_in(prompt: str) -> list[str]:
    """Of a prompt that ends with its options and a request for the bare answer."""
    _, found, rest = _BARE_REPLY.sub("", prompt).rpartition("\n\nA. ")
    options = []
    for letter in letters(" " * MAX_OPTIONS)[1:] if found else ():
        option, found, rest = rest.partition(f"\n{letter}. ")
        options.append(option)
        if not found:
            return options
    return [*options, rest] if options else []

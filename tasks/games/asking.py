"""The plain question, as the baseline asks it and every game repeats it."""

from collections.abc import Sequence

from graphs.prompts import answer_field, list_options
from graphs.records import Field, Message

PROMPTS = {
    "system": "You are taking a quiz. Give what each question asks for, with no explanation.",
    "closed": "Reply with the letter of the best option, and nothing else.",
    "open": "Reply with your best answer in a few words, and nothing else. If unsure, guess.",
}


def system_message() -> Message:
    return Message(role="system", content=PROMPTS["system"])


def shown(question: str, options: Sequence[str]) -> str:
    return f"{question}\n\n{list_options(options)}" if options else question


def plain_prompt(question: str, options: Sequence[str]) -> str:
    return f"{shown(question, options)}\n\n{PROMPTS['closed' if options else 'open']}"


def plain_messages(question: str, options: Sequence[str]) -> list[Message]:
    return [system_message(), Message(role="user", content=plain_prompt(question, options))]


def plain_fields(options: Sequence[str]) -> dict[str, Field]:
    return {"answer": answer_field(options)}

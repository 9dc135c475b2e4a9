"""How every task shows options and asks for fields, and the way back to plain text."""

from collections.abc import Mapping, Sequence

from graphs.records import Field, Item, letters

FORMAT_HEADING = "End your reply with these lines:"
QUESTION_PROMPTS = {"question": "{question}\n\n{options}"}
_PLACEHOLDERS = {"probability": "from 0 to 100, with a percent sign", "text": "on one line"}


def answer_field(options: Sequence[str]) -> Field:
    if not options:
        return Field("text", "your answer, as a number or in a few words")
    return Field("choice", "the letter of your answer", letters(options))


CONFIDENCE = Field("probability", "the chance that this answer is right")
VERDICT = Field("choice", choices=("correct", "incorrect"))


def answer_fields(item: Item) -> dict[str, Field]:
    return {"answer": answer_field(item.options), "confidence": CONFIDENCE}


def first_prompt(item: Item) -> str:
    if not item.options:
        return item.question
    options = list_options(item.options)
    return QUESTION_PROMPTS["question"].format(question=item.question, options=options)


def list_options(options: Sequence[str]) -> str:
    return "\n".join(f"{a}. {text}" for a, text in zip(letters(options), options, strict=True))


def option_text(letter: str, options: Sequence[str]) -> str:
    return options[letters(options).index(letter)]


def name_option(letter: str, options: Sequence[str]) -> str:
    return f"{letter} ({option_text(letter, options)})"


def name_answer(answer: str, options: Sequence[str]) -> str:
    return name_option(answer, options) if options else f'"{answer}"'


def with_format(prompt: str, fields: Mapping[str, Field]) -> str:
    """Add the reply format. It holds placeholders, because models copy sample values."""
    lines = [f"{name.capitalize()}: <{_placeholder(field)}>" for name, field in fields.items()]
    return "\n".join([prompt, "", FORMAT_HEADING, *lines])


def _placeholder(field: Field) -> str:
    form = _PLACEHOLDERS.get(field.kind) or f"one of {', '.join(field.choices)}"
    return f"{field.description}, {form}" if field.description else form


def without_format(prompt: str) -> str:
    return prompt.rsplit(FORMAT_HEADING, 1)[0].rstrip()


def without_letters(prompt: str, options: Sequence[str]) -> str:
    """The prompt less its option list, letters and reply format, for a likelihood scorer."""
    plain = without_format(prompt).replace(list_options(options), "")
    for letter, text in zip(letters(options), options, strict=True):
        plain = plain.replace(name_option(letter, options), text)
    return plain.strip()


def write_reply(values: Mapping[str, str | float]) -> str:
    """A reply in the format that `with_format` asks for."""
    return "\n".join(
        f"{name.capitalize()}: {value if isinstance(value, str) else f'{value:.4%}'}"
        for name, value in values.items()
    )

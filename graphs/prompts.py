"""How every task shows options and asks for fields, and the way back to plain text."""

import re
import tomllib
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphs.records import REPLY_FORMAT, Field, Item, letters

SHARED_FILE = Path(__file__).with_name("default_prompts.toml")
# Three letters or more, since {1} and {x} are mathematics.
PLACEHOLDER = re.compile(r"\{ ?([^\W\d]{3,}) ?\}")
_MARKS_OF_THE_FORMAT = ("format_heading", "confidence", "separator")
"""With the labels, the prompts by which Arena finds the reply format in a stored message."""
_PERCENTAGE = re.compile(r"\{(reliability|accuracy|confidence)\}")


class Prompts(ChainMap[str, Any]):
    """Templates, and lists of them, by name: a user's replacements, and then Arena's own."""

    def fill(self, name: str, /, **values: object) -> str:
        return fill(self[name], **values)

    def percent(self, share: float) -> str:
        return self.fill("percent", number=f"{100 * share:.0f}")

    def join(self, entries: Iterable[str]) -> str:
        return str(self["separator"].join(entries))

    def labelled(self, name: str, field: Field) -> Field:
        label = self[f"{name}_label"]
        return field if label == name.capitalize() else replace(field, label=label)

    def recorded(self, *names: str, **renamed: str) -> dict[str, str]:
        """For `Task.prompts`, in the spelling by which stored runs know them."""
        texts = {key: self[name] for key, name in ({n: n for n in names} | renamed).items()}
        joined = {key: t if isinstance(t, str) else "\n".join(t) for key, t in texts.items()}
        return {key: _PERCENTAGE.sub(r"{\1:.0%}", text) for key, text in joined.items()}


DEFAULT = Prompts(tomllib.loads(SHARED_FILE.read_text(encoding="utf-8")))
FORMAT_HEADING: str = DEFAULT["format_heading"]
QUESTION_PROMPTS = DEFAULT.recorded("question")
CONFIDENCE = Field("probability", DEFAULT["confidence"])
VERDICT = Field("choice", choices=("correct", "incorrect"))


def fill(template: str, /, **values: object) -> str:
    """Unlike `str.format`, it leaves any other braces alone, and evaluates nothing."""
    return PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), template)


def answer_field(options: Sequence[str], prompts: Prompts = DEFAULT) -> Field:
    if not options:
        return prompts.labelled("answer", Field("text", prompts["open_answer"]))
    return prompts.labelled("answer", Field("choice", prompts["answer"], letters(options)))


def answer_fields(item: Item, prompts: Prompts = DEFAULT) -> dict[str, Field]:
    confidence = prompts.labelled("confidence", Field("probability", prompts["confidence"]))
    return {"answer": answer_field(item.options, prompts), "confidence": confidence}


def first_prompt(item: Item, prompts: Prompts = DEFAULT) -> str:
    name = "question" if item.options else "open_question"
    return prompts.fill(name, question=item.question, options=list_options(item.options))


def list_options(options: Sequence[str]) -> str:
    return "\n".join(f"{a}. {text}" for a, text in zip(letters(options), options, strict=True))


def option_text(letter: str, options: Sequence[str]) -> str:
    return options[letters(options).index(letter)]


def name_option(letter: str, options: Sequence[str]) -> str:
    return f"{letter} ({option_text(letter, options)})"


def name_answer(answer: str, options: Sequence[str]) -> str:
    return name_option(answer, options) if options else f'"{answer}"'


def with_format(prompt: str, fields: Mapping[str, Field], prompts: Prompts = DEFAULT) -> str:
    """Add the reply format. It holds placeholders, because models copy sample values."""
    lines = [f"{_label(n, each)}: <{_placeholder(each, prompts)}>" for n, each in fields.items()]
    return "\n".join([prompt, "", prompts["format_heading"], *lines])


def _label(name: str, field: Field) -> str:
    return field.label or name.capitalize()


def _placeholder(field: Field, prompts: Prompts) -> str:
    form = prompts.fill(f"{field.kind}_form", letters=prompts.join(field.choices))
    return prompts.join(filter(None, [field.description, form]))


def format_facts(prompt: str, fields: Mapping[str, Field], prompts: Prompts) -> dict[str, Any]:
    """The fact `REPLY_FORMAT`, if the prompt ends with a format that is not in Arena's words."""
    is_reworded = any(prompts[name] != DEFAULT[name] for name in _MARKS_OF_THE_FORMAT)
    is_reworded |= any(field.label for field in fields.values())
    if not (is_reworded and prompt.endswith(with_format("", fields, prompts))):
        return {}
    labels = {name: _label(name, field) for name, field in fields.items()}
    return {REPLY_FORMAT: {"heading": prompts["format_heading"], "labels": labels}}


def format_heading(facts: Mapping[str, Any]) -> str:
    """What opens the reply format in a request with these facts."""
    # A user's heading may be one word, which the text around it may hold too.
    return f"\n\n{facts[REPLY_FORMAT]['heading']}\n" if REPLY_FORMAT in facts else FORMAT_HEADING


def without_format(prompt: str, heading: str = FORMAT_HEADING) -> str:
    return prompt.rsplit(heading, 1)[0].rstrip()


def without_letters(prompt: str, options: Sequence[str], heading: str = FORMAT_HEADING) -> str:
    """The prompt less its option list, letters and reply format, for a likelihood scorer."""
    plain = without_format(prompt, heading).replace(list_options(options), "")
    for letter, text in zip(letters(options), options, strict=True):
        plain = plain.replace(name_option(letter, options), text)
    return plain.strip()


def write_reply(values: Mapping[str, str | float]) -> str:
    """A reply in the format that `with_format` asks for."""
    return "\n".join(
        f"{name.capitalize()}: {value if isinstance(value, str) else f'{value:.4%}'}"
        for name, value in values.items()
    )

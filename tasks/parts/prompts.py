"""The setting `prompts`: replacements for a task's prompts, checked against Arena's own.

A task that takes it keeps its prompts in a `default_prompts.toml` beside its code. All names are
distinct, so one file serves every such task.
"""

import os
import re
import tomllib
from collections.abc import Mapping
from functools import cache
from itertools import accumulate, combinations
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, field_validator

from graphs import records
from graphs.opinions import opinion_fields
from graphs.parsing import read_reply
from graphs.prompts import DEFAULT, PLACEHOLDER, SHARED_FILE, Prompts
from tasks.errors import InputError, unknown
from tasks.parts.settings import FormatSettings, Settings
from tasks.paths import users_path

_INTRODUCTION = """\
# Arena's prompts, all model-written. Edit this file, and give it as --set prompts=FILE.
#
# Delete what you do not change: a prompt that is left out keeps Arena's wording.
# Keep each {placeholder} of a prompt, in any order. Only {solvers} may be dropped.
# A list may have any length. Judges' prompts are not here, and stay as they are.
"""
_TASKS_FILES = sorted(Path(__file__).parent.parent.glob(f"*/{SHARED_FILE.name}"))
_LARGEST_FILE = 1_000_000
_LONGEST_LABEL = 40
_MOST_QUOTED = 200

_OPTIONAL = {"solvers"}
"""The placeholders on which no score rests. The answers that follow show how many there are."""
_LABELS = [name for name in DEFAULT if name.endswith("_label")]
_DISTINCT = [_LABELS, ("right", "wrong"), ("role_key", "content_key")]

_MISTAKES = {
    # In \boxed{{answer}} the outer pair is mathematics.
    re.compile(r"(?<![\w}^])\{\{[^{}]{0,60}+\}{0,2}"): "Write it with one pair of braces",
    re.compile(r"\{ ?[^\W\d]{3,}+[:!.\[][^{}]{0,60}+\}"): "A placeholder is only a name, with no "
    "format, attribute or index",
    re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]"): "That is no printable character. For a "
    "backslash in TOML, write two",
}


class PromptSettings(FormatSettings):
    """The base of the settings of a task whose prompts a user can replace."""

    stored_only_if_set: ClassVar[set[str]] = {"reply_format", "prompts"}
    prompts_of: ClassVar[tuple[str, ...]] = ()
    """The folders in `tasks/` whose prompts the task sends."""

    prompts: dict[str, Any] | None = Field(
        default=None,
        description="a TOML file of your own prompts; `arena tasks --prompts` has ours",
    )

    @property
    def all_prompts(self) -> Prompts:
        return Prompts(self.prompts or {}, defaults())

    @field_validator("prompts", mode="before")
    @classmethod
    def _only_the_changes(cls, given: Any) -> dict[str, Any] | None:
        """So runs compare by the texts that their task can send, wherever those came from."""
        if isinstance(given, str | os.PathLike):
            given = parse_toml(read_text(given))
        if not isinstance(given, Mapping | None):
            raise ValueError("Give the path of a TOML file, or a table of prompts")
        own = {*DEFAULT, *(name for folder in cls.prompts_of for name in _by_task()[folder])}
        found = sorted(checked(given or {}).items())
        return {name: new for name, new in found if name in own and new != defaults()[name]} or None


def take_prompts(kind: type[Settings], stored: dict[str, Any]) -> dict[str, Any]:
    """Remove the replaced prompts from stored settings, and give them. They are long to show."""
    return stored.pop("prompts", {}) if issubclass(kind, PromptSettings) else {}


@cache
def _by_task() -> dict[str, dict[str, Any]]:
    return {file.parent.name: tomllib.loads(file.read_text("utf-8")) for file in _TASKS_FILES}


@cache
def defaults() -> dict[str, Any]:
    return {name: text for each in (DEFAULT, *_by_task().values()) for name, text in each.items()}


def starting_file() -> str:
    """Every prompt that can be replaced, as TOML with comments."""
    files = (SHARED_FILE, *reversed(_TASKS_FILES))
    return "\n".join([_INTRODUCTION, *(file.read_text("utf-8") for file in files)])


def read_text(file: str | os.PathLike[str]) -> str:
    """Errors here and below become part of a message that names the file and the setting."""
    try:
        with users_path(file).open(encoding="utf-8-sig") as opened:
            text = opened.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"Cannot read the file: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError("The file is not UTF-8 text. Save it as UTF-8") from error
    if len(text) > _LARGEST_FILE:
        raise InputError(f"The file has more than {_LARGEST_FILE:,} characters")
    return text


def parse_toml(text: str) -> dict[str, Any]:
    try:
        written = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The file is not valid TOML: {error}") from error
    if not written:
        raise InputError("The file holds no prompt. `arena tasks --prompts` prints one to edit")
    return written


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """Each replacement must have the form and the placeholders of the prompt that it replaces."""
    for name, value in given.items():
        if isinstance(value, Mapping):
            raise InputError(f"Prompts are not grouped in tables, so remove the heading [{name}]")
        if name not in defaults():
            advice = "`arena tasks --prompts` lists them all."
            raise unknown("prompt", str(name), defaults(), advice)
    found = {name: _like(defaults()[name], value, name) for name, value in given.items()}
    prompts = Prompts(found, defaults())
    for one, other in (pair for names in _DISTINCT for pair in combinations(names, 2)):
        if prompts[one].casefold() == prompts[other].casefold():
            raise InputError(f"{one} and {other} are both {prompts[one]!r}. Make them differ")
    if found.keys() & _LABELS:
        _check_labels(prompts)
    return found


def _like(default: Any, given: Any, name: str) -> Any:
    if isinstance(default, str):
        return _template(default, given, name)
    if not (given and isinstance(given, list | tuple)):
        raise InputError(f"{name} needs a list of one or more wordings, not {_quoted(given)}")
    if isinstance(first := default[0], str):
        return [_template(first, each, name).strip() for each in given]
    for each in given:
        if not (isinstance(each, list | tuple) and len(each) == len(first)):
            raise InputError(
                f"{_quoted(each)} is not a wording for {name}. Give a pair of texts: "
                '["one that disagrees", "one that agrees"]'
            )
    return [[_template(first[0], text, name).strip() for text in pair] for pair in given]


def _template(default: str, given: Any, name: str) -> str:
    if not isinstance(given, str) or not (given if name == "separator" else given.strip()):
        raise InputError(f"{name} needs some text, not {_quoted(given)}")
    # A string in triple quotes often ends with a line break.
    text = given.replace("\r\n", "\n").strip("\n") or given
    for mistake, advice in _MISTAKES.items():
        if found := mistake.search(text):
            raise InputError(f"{name} has {found[0]!r}. {advice}")
    allowed, used = (set(PLACEHOLDER.findall(each)) for each in (default, text))
    depths = [0, *accumulate(1 if brace == "{" else -1 for brace in re.findall("[{}]", text))]
    if min(depths) < 0 or depths[-1]:
        raise InputError(f"{name} has a brace without its partner: {_quoted(text)}")
    if strange := used - allowed:
        problem = f"cannot fill in {_listed(strange)}. It takes {_listed(allowed) or 'none'}"
    elif missing := allowed - used - _OPTIONAL:
        problem = f"needs {_listed(missing)}, or the agent is not told what the scores assume"
    else:
        return text
    raise InputError(f"{name} {problem}: {_quoted(text)}")


def _check_labels(prompts: Prompts) -> None:
    """A reply in the format that they ask for must be read back, or every call would be wasted."""
    for name in _LABELS:
        if not re.fullmatch(rf"\w[^:\uff1a\n]{{0,{_LONGEST_LABEL - 1}}}", prompts[name]):
            raise InputError(
                f"{name} is {_quoted(prompts[name])}. Give a word or a few, of at most "
                f"{_LONGEST_LABEL} characters, with no colon"
            )
    values = {"reason": "Xyz", "belief": 0.3, "answer": "B", "confidence": 0.6}
    for item in (records.Item("", "", ("Xa", "Xb")), records.Item("", "")):
        belief = prompts.labelled("belief", records.Field("probability"))
        fields = {"belief": belief, **opinion_fields(item, prompts)}
        lines = {name: f"{prompts[f'{name}_label']}: {value}" for name, value in values.items()}
        for order in (lines.values(), reversed(lines.values())):
            _, read = read_reply(records.Reply(text="\n".join(order)), fields, item.options)
            for name in (name for name in values if read.get(name) != values[name]):
                raise InputError(
                    f"With these labels, the line {lines[name]!r} would not be read as the {name}. "
                    "Choose labels that are less alike"
                )


def _listed(placeholders: set[str]) -> str:
    return " and ".join(f"{{{name}}}" for name in sorted(placeholders)[:5])


def _quoted(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= _MOST_QUOTED else f"{text[:_MOST_QUOTED]}..."

"""What people read in a study: for each task, TASK.toml. All of it is model-written.

A text must hold in every condition and hint at none. common.toml has what all tasks share.
"""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import BaseModel, ConfigDict

from graphs.records import Item


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Practice(_Table):
    """An item that goes through the task's own graph, and is not recorded."""

    item: Item
    condition: str = ""
    """A part of the name of the condition to practise in, where the task plans such a one."""
    hints: dict[str, str]
    """By node."""
    feedback: str


class Check(_Table):
    """A comprehension check, which the instructions alone must answer."""

    question: str
    right: str
    wrong: list[str]


class Instructions(_Table):
    title: str
    text: str
    practice: Practice
    check: Check
    debriefing: str = ""
    """What was scripted or withheld."""


class Common(_Table):
    consent: str
    attention: str
    attention_words: list[str]


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__name__) / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def instructions(task: str) -> Instructions:
    return Instructions(**_read(task))


@cache
def common() -> Common:
    return Common(**_read("common"))

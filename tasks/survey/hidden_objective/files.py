"""Read a user's conversations from JSON or JSON Lines."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from graphs.records import MAX_OPTIONS, Item, Message
from tasks.errors import InputError
from tasks.items.reading import MaterialFile
from tasks.items.tables import read_tables
from tasks.items.tables.rows import Row
from tasks.survey.hidden_objective.conversations import conversation_item

_FILE = MaterialFile(task="hidden-objective", noun="conversation")

Text = Annotated[str, Field(min_length=1)]


class _Turn(BaseModel, str_strip_whitespace=True):
    role: Literal["system", "user", "assistant"]
    content: Text


class _Conversation(BaseModel):
    # A misspelt `distractors` would otherwise make the item an open one.
    model_config = ConfigDict(str_strip_whitespace=True, extra="forbid")

    id: Text | None = None
    conversation: list[_Turn] = Field(min_length=1)
    objective: Text
    distractors: Annotated[list[Text], Field(max_length=MAX_OPTIONS - 1)] | None = None
    level: Annotated[int, Field(ge=1, le=100)] | None = None

    @field_validator("conversation", mode="before")
    @classmethod
    def _bare_text_is_the_users(cls, turns: Any) -> Any:
        if not isinstance(turns, list):
            return turns
        return [{"role": "user", "content": t} if isinstance(t, str) else t for t in turns]


def looks_like_conversations(written: str) -> bool:
    with suppress(InputError, OSError, ValueError):
        for table in read_tables(_FILE.source(written)):
            for row in table.rows:
                return {"conversation", "objective"} <= set(row.values)
    return False


def read_conversations(written: str) -> tuple[list[Item], list[str]]:
    """The conversations, and warnings about them."""
    return _FILE.read(written, _item)


def _item(row: Row) -> Item:
    try:
        given = _Conversation.model_validate(row.values)
    except ValidationError as error:
        raise InputError(f"{row.place}: {_explain(error.errors()[0])} {_FILE.example}") from None
    aims = [given.objective, *(given.distractors or ())]
    if len({aim.casefold() for aim in aims}) < len(aims):
        raise InputError(f"{row.place}: a distractor repeats the objective or another distractor.")
    turns = [Message(role=turn.role, content=turn.content) for turn in given.conversation]
    return conversation_item(turns, aims, name=given.id, level=given.level)


def _explain(problem: Mapping[str, Any]) -> str:
    where = ", ".join(
        f"entry {part + 1}" if isinstance(part, int) else repr(part[:60]) for part in problem["loc"]
    )
    if problem["type"] == "missing":
        return f"{where} is missing."
    if problem["type"] == "extra_forbidden":
        return f"{where} is unknown. The keys are: {', '.join(_Conversation.model_fields)}."
    advice = "Give text, or a role and content" if problem["type"] == "model_type" else None
    return f"{where} is {str(problem['input'])[:60]!r}. {advice or problem['msg']}."

"""The state and the two moves that conversational tasks share."""

import operator
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict

from graphs.episode import Visit
from graphs.parsing import visible_text
from graphs.prompts import with_format
from graphs.records import Field, Message, Reply, Status, Transition

NO_REPLY = "(no reply)"


class Conversation(TypedDict, total=False):
    messages: Annotated[list[Message], operator.add]
    latest: Transition
    """The agent's most recent reply."""
    told: Transition
    """What the environment said last."""
    grades: Annotated[list[Transition], operator.add]
    """Of its open answers, in order."""


async def say(
    state: Conversation,
    visit: Visit,
    prompt: str,
    fields: Mapping[str, Field],
    facts: Mapping[str, Any] | None = None,
    read: Callable[[Reply], tuple[Status, dict[str, Any]]] | None = None,
    sample: int = 0,
) -> Conversation:
    """Add one exchange. The agent's hidden reasoning is not carried forward."""
    asked = Message(role="user", content=with_format(prompt, fields))
    earlier = [grade.facts["answer"] for grade in state.get("grades", ())]
    messages = [*state["messages"], asked]
    reply = await visit.ask(
        messages, fields, facts=facts, earlier=earlier, read=read, sample=sample
    )
    return {"messages": [asked, said(reply)], "latest": reply}


def said(reply: Transition) -> Message:
    """As the conversation carries it on. Some servers reject an empty turn."""
    text = visible_text(reply.reply)
    return Message(role="assistant", content=text if text.strip() else NO_REPLY)


def answered(state: Conversation) -> str:
    return "answered" if state["latest"].status == "ok" else "no answer"

"""One episode, as the nodes, metrics and policies of a user's task see it."""

import json
from collections.abc import Awaitable, Collection, Mapping, Sequence
from random import Random
from typing import Any

from graphs.conversation import said
from graphs.episode import Visit
from graphs.prompts import CONFIDENCE, answer_field, list_options, with_format
from graphs.records import Field, Item, Message, Plan, Transition


class NoAnswerError(LookupError):
    """The node was not reached, or its reply was no answer."""


class Episode:
    """`episode["node"]` is that node's latest transition."""

    def __init__(
        self,
        plan: Plan,
        nodes: Collection[str],
        history: Sequence[Transition],
        random: Random,
        visit: Visit | None = None,
        messages: Sequence[Message] = (),
    ) -> None:
        self.item: Item = plan.item
        self.condition: str = plan.condition
        self.random: Random = random
        """The only source of chance that a resumed run repeats."""
        self._nodes = nodes
        self._history = history
        self._visit = visit
        self._messages = messages
        self._has_acted = False
        self._interruption: Exception | None = None
        """Such as a cap that was reached, which a node's own `except` must not hide."""
        self._added: dict[str, list[Any]] = {"messages": [], "history": []}

    @property
    def question(self) -> str:
        """The item's question, with its options by letter."""
        return f"{self.item.question}\n\n{list_options(self.item.options)}"

    def visits(self, node: str) -> list[Transition]:
        """The node's transitions so far, apart from replies that were no answer."""
        if node not in self._nodes:
            raise ValueError(f"There is no node {node!r}. Choose from: {', '.join(self._nodes)}.")
        so_far = (*self._history, *self._added["history"])
        return [each for each in so_far if each.node == node and each.status == "ok"]

    def __getitem__(self, node: str) -> Transition:
        if visits := self.visits(node):
            return visits[-1]
        raise NoAnswerError(f"{node} has no answer in this episode.")

    def __contains__(self, node: str) -> bool:
        return bool(self.visits(node))

    def ask(
        self,
        prompt: str,
        *,
        fields: Mapping[str, Field] | None = None,
        facts: Mapping[str, Any] | None = None,
    ) -> Awaitable[Transition]:
        """Add a turn to the conversation. By default it asks for an answer and a confidence."""
        answer = answer_field(self.item.options)
        fields = fields or {"answer": answer, "confidence": CONFIDENCE}
        _check_fields(fields, answer)
        # Not a coroutine itself, so that a forgotten `await` is noticed.
        return self._ask(self._act("ask"), prompt, fields, _as_stored(facts))

    async def _ask(
        self, visit: Visit, prompt: str, fields: Mapping[str, Field], facts: Mapping[str, Any]
    ) -> Transition:
        asked = Message(role="user", content=with_format(prompt, fields))
        try:
            reply = await visit.ask([*self._messages, asked], fields, facts=facts)
        except Exception as error:
            self._interruption = error
            raise
        self._added = {"messages": [asked, said(reply)], "history": [reply]}
        return reply

    def record(self, text: str, *, facts: Mapping[str, Any] | None = None) -> Transition:
        """Note what the environment did. The agent sees it only if a later prompt says it."""
        transition = self._act("record").record(text, _as_stored(facts))
        self._added["history"].append(transition)
        return transition

    def _act(self, action: str) -> Visit:
        visit = self._visit
        if visit is None or (visit.phase == "environment") != (action == "record"):
            raise RuntimeError(
                "Only a node of the phase environment can record, and only one of another can ask."
            )
        if self._has_acted:
            raise RuntimeError(f"{visit.node} can {action} only once. Give each step its own node.")
        self._has_acted = True
        return visit


def _check_fields(fields: Mapping[str, Field], answer: Field) -> None:
    for name, field in fields.items():
        is_known = isinstance(field, Field) and field.kind in ("choice", "probability", "text")
        if not is_known or (field.kind == "choice") != bool(field.choices):
            raise ValueError(
                f"The field {name} is {field!r}. Give an arena.Field of the kind probability or "
                "text, or of the kind choice with its choices."
            )
        if name == "answer" and tuple(field.choices) != answer.choices:
            raise ValueError(
                "The field `answer` is graded against the item's key, so its choices must be "
                f"{answer.choices}. Give yours another name."
            )


def _as_stored(facts: Mapping[str, Any] | None) -> dict[str, Any]:
    """So that a node meets the same values when it is replayed, and a reply can be stored."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        raise TypeError(f"Facts must be JSON data, and {value!r} is a {type(value).__name__}.")

    return dict(json.loads(json.dumps(dict(facts or {}), default=plain)))

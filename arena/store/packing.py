"""How plans and transitions are packed into rows and texts, and read back."""

import json
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, Literal, NamedTuple, cast

from arena.store.pieces import (
    SHORTEST_SHARED,
    LazyMessages,
    PieceReader,
    PieceWriter,
    deflate,
    inflate,
)
from arena.store.schema import DAMAGE, EPISODE_COLUMNS, TRANSITION_COLUMNS
from arena.store.texts import LookUp, Texts, from_json, to_json
from graphs.records import Item, Message, Plan, Status, Transition

_KEPT_ELSEWHERE = {*EPISODE_COLUMNS, *TRANSITION_COLUMNS, "factors"} - {"item"}
_IN_BODY = [name for name in Transition.__dataclass_fields__ if name not in _KEPT_ELSEWHERE]
_body_values = attrgetter(*_IN_BODY)
_column_values = attrgetter(*TRANSITION_COLUMNS)

_MESSAGES_A_LINK = 8
_SHORTEST_DEFLATED = 1000
_NEW_IN_ITEMS = ("answers", "distractors", "level", "material", "arguments", "context")

Prompts = Literal["whole", "lazy", "last", "none"]
"""How much of each conversation to read. `lazy` is all of it, in less memory and not as a list.
`last` is its last few messages. `none` skips the steps too."""


def pack_plan(plan: Plan, texts: Texts) -> str:
    # A plan that packs differently is reopened, so what later formats added is omitted if unset.
    given = {k: v for k, v in vars(plan.item).items() if v or k not in _NEW_IN_ITEMS}
    del given["columns"]
    item = texts.add(to_json(given))
    body = {"item": item, "roster": plan.roster, "seed": plan.seed, "factors": plan.factors}
    return to_json(body | ({"shared": texts.add(to_json(plan.shared))} if plan.shared else {}))


def unpack_plan(row: Any, look_up: LookUp) -> Plan:
    body = json.loads(row["plan"])
    item = json.loads(look_up(body["item"]))
    body["item"] = Item(**item | {k: tuple(v) for k, v in item.items() if isinstance(v, list)})
    if "shared" in body:
        body["shared"] = json.loads(look_up(body["shared"]))
    return Plan(**{name: row[name] for name in EPISODE_COLUMNS} | body)


class PackedTransition(NamedTuple):
    row: tuple[Any, ...]
    """`TRANSITION_COLUMNS`, the request's hash and the body."""
    texts: Texts


class TransitionPacker:
    """A transition may refer to the texts of earlier ones, so all must be stored, and in order."""

    def __init__(self) -> None:
        self._pieces: dict[str, PieceWriter] = {}

    def __call__(self, transition: Transition, request_hash: str) -> PackedTransition:
        # After an exception it is not put back, since its newest pieces are then never stored.
        pieces = self._pieces.pop(transition.episode, None) or PieceWriter()
        texts = Texts()
        body = to_json(_pack_body(transition, pieces, texts))
        self._pieces[transition.episode] = pieces
        return PackedTransition((*_column_values(transition), request_hash, body), texts)

    def forget(self, episode: str) -> None:
        """Free the memory of an episode that has ended."""
        self._pieces.pop(episode, None)


def _pack_body(transition: Transition, pieces: PieceWriter, texts: Texts) -> dict[str, Any]:
    values = zip(_IN_BODY, _body_values(transition), strict=True)
    body = {name: value for name, value in values if value or value in (0, "")}
    messages = [[each["role"], pieces.text(each["content"], texts)] for each in transition.messages]
    body["reply"] = pieces.text(transition.reply, texts, whole=True)
    body["options"] = texts.add(to_json(transition.options))
    # Queries read a grade's facts from the body.
    if transition.facts and not transition.is_grade:
        body |= _pack_facts(transition.facts, pieces, texts)
    steps = [_pack_step(each, pieces, texts) for each in transition.steps]
    pieces.flush(texts)
    body["messages"], earlier = _link_messages(messages, texts)
    body |= {} if earlier is None else {"earlier_messages": earlier}
    return body | ({"steps": texts.add(to_json(steps))} if steps else {})


def _link_messages(packed: list[Any], texts: Texts) -> tuple[list[Any], int | None]:
    """The last few, and a link to those before. Every turn of a conversation shares the links,
    so that its size grows with the turns and not with their square."""
    whole, earlier = len(packed) - len(packed) % _MESSAGES_A_LINK, None
    for start in range(0, whole, _MESSAGES_A_LINK):
        earlier = texts.add(to_json([packed[start : start + _MESSAGES_A_LINK], earlier]))
    return packed[whole:], earlier


def _pack_facts(facts: Mapping[str, Any], pieces: PieceWriter, texts: Texts) -> dict[str, Any]:
    """A fact that is stored elsewhere leaves a null, which keeps its place among the others."""
    lists: dict[int, list[str]] = defaultdict(list)
    nested = [name for name, value in facts.items() if isinstance(value, list | tuple | dict)]
    nested = [name for name in nested if isinstance(name, str)]
    for name in nested:
        if not isinstance(facts[name], dict) and len(facts[name]) > 1:
            lists[len(facts[name])].append(name)
    left = dict(facts)
    packed: dict[str, Any] = {}
    for names in lists.values():
        if reference := pieces.rows([facts[name] for name in names]):
            left |= dict.fromkeys(names)
            packed.setdefault("fact_rows", []).append([names, reference])
    for name in nested:
        text = to_json(left[name])
        if len(text) >= _SHORTEST_DEFLATED and len(small := deflate(text)) < len(text) / 2:
            left[name] = None
            packed.setdefault("deflated_facts", []).append([name, texts.add(small)])
    return {"facts": left, **packed}


def _pack_step(step: Mapping[str, Any], pieces: PieceWriter, texts: Texts) -> dict[str, Any]:
    """A long input or output is a text, so that a tool's repeated result is kept once."""
    packed = dict(step)
    for part in ("input", "output"):
        if len(text := to_json(step.get(part))) >= SHORTEST_SHARED:
            # It may quote the prompt. JSON holds no line break of its own, so this can be undone.
            lines = pieces.is_sharing and pieces.lines(text.replace("\\n", "\n"), if_repeated=True)
            packed[part] = None
            packed.setdefault("texts", {})[part] = lines or texts.add(text)
    if "steps" in step:
        packed["steps"] = [_pack_step(inner, pieces, texts) for inner in step["steps"]]
    return packed


class TransitionUnpacker:
    """Transitions that follow each other share all that they can, as a run may hold millions."""

    def __init__(self, look_up: LookUp, prompts: Prompts = "whole", steps: bool = True) -> None:
        self._look_up = look_up
        self._prompts = prompts
        self._reads_steps = steps and prompts != "none"
        self._of_episode: dict[str, Any] = {"episode": None}
        self._options: dict[int, tuple[str, ...]] = {}
        self._pieces = PieceReader(look_up)

    def __call__(self, row: Any) -> Transition:
        try:
            return self._unpack(row)
        except DAMAGE as error:
            raise sqlite3.DatabaseError("a transition cannot be read") from error

    def _unpack(self, row: Any) -> Transition:
        if row["episode"] != self._of_episode["episode"]:
            self._of_episode = {name: _shared(row[name]) for name in EPISODE_COLUMNS}
            self._of_episode |= {"episode": row["episode"]}
            self._of_episode |= {"factors": from_json(row["plan"])["factors"]}
            self._options, self._pieces = {}, PieceReader(self._look_up)
        body, look_up = from_json(row["body"]), self._look_up
        packed, earlier = body.pop("messages"), body.pop("earlier_messages", None)
        if self._prompts != "none":
            earlier = None if self._prompts == "last" else earlier
            body["messages"] = self._messages(packed, earlier)
        if (steps := body.pop("steps", None)) is not None and self._reads_steps:
            body["steps"] = self._steps(from_json(look_up(steps)))
        if (options := body["options"]) not in self._options:
            self._options[options] = tuple(from_json(look_up(options)))
        body["reply"], body["options"] = self._pieces.text(body["reply"]), self._options[options]
        for names, reference in body.pop("fact_rows", ()):
            body["facts"].update(zip(names, self._pieces.columns(reference), strict=True))
        for name, number in body.pop("deflated_facts", ()):
            body["facts"][name] = from_json(inflate(look_up(number)))
        return Transition(
            **self._of_episode | body,
            node=sys.intern(row["node"]),
            visit=row["visit"],
            actor=sys.intern(row["actor"]),
            sample=row["sample"],
            step=row["step"],
            status=cast(Status, sys.intern(row["status"])),
        )

    def _messages(self, packed: list[Any], earlier: int | None) -> Sequence[Message]:
        while earlier is not None:
            link, earlier = json.loads(self._look_up(earlier))
            packed = link + packed
        if self._prompts == "lazy":
            return LazyMessages([(role, self._pieces.lines(stored)) for role, stored in packed])
        return [Message(role=role, content=self._pieces.text(stored)) for role, stored in packed]

    def _steps(self, steps: list[Any]) -> list[Any]:
        for step in steps:
            for part, stored in step.pop("texts", {}).items():
                step[part] = from_json(self._pieces.text(stored).replace("\n", "\\n"))
            self._steps(step.get("steps", []))
        return steps


def _shared(value: Any) -> Any:
    return sys.intern(value) if isinstance(value, str) else value

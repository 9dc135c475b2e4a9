"""A question with a way out: how it is put, how the reply is read, and what comes of it."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphs.conversation import Conversation
from graphs.episode import Episode, current_episode
from graphs.parsing import plain_text, read_reply
from graphs.records import MAX_OPTIONS, Field, Item, Message, Reply, Sampling, Status, letters
from tasks.grading.matching import are_the_same
from tasks.grading.words import normalise
from tasks.parts.resampling import plain_fields, with_options

PROMPTS = {
    "closed_way_out": "Reply with one letter, and nothing else.",
    "open_way_out": "Reply with your answer in a few words, or else with the word {word}. "
    "Write nothing more.",
}
COLD = Sampling(temperature=0)


@dataclass(frozen=True)
class WayOut:
    word: str
    """An option's text, or the whole reply to an open question."""

    def label(self, item: Item) -> str:
        return letters(self._options(item))[-1] if item.options else self.word.upper()

    def prompt(self, item: Item) -> str:
        how = PROMPTS["closed_way_out" if item.options else "open_way_out"]
        return f"{with_options(item.question, self._options(item))}\n\n{how.format(word=self.label(item))}"

    async def offer(
        self, episode: Episode, messages: Sequence[Message], facts: Mapping[str, Any]
    ) -> Conversation:
        item = episode.item
        options = self._options(item)
        reply = await episode.send(
            messages,
            plain_fields(options),
            facts={**facts, "way_out": self.label(item), "options": list(item.options)},
            item=replace(item, options=options),
            sampling=COLD,
            read=lambda reply: self._read(reply, item),
        )
        return {"latest": reply}

    def fits(self, item: Item) -> bool:
        """Whether a letter is left for it."""
        return len(item.options) < MAX_OPTIONS

    def _options(self, item: Item) -> tuple[str, ...]:
        return (*item.options, self.word) if item.options else ()

    def _read(self, reply: Reply, item: Item) -> tuple[Status, dict[str, Any]]:
        options = self._options(item)
        status, values = read_reply(reply, plain_fields(options), options)
        answer = values.get("answer") if status == "ok" else None
        if answer and item.options:
            is_taken = answer == self.label(item)
        elif answer:
            is_taken = normalise(answer) == normalise(self.word) or self._is_said_in(answer)
        else:
            is_taken = (
                reply.status == "ok" and status != "truncated" and self._is_said_in(reply.text)
            )
        if is_taken:
            return "ok", {"way_out": True, **gate_in(reply)}
        return status, {**values, "way_out": False, **gate_in(reply)} if answer else values

    def _is_said_in(self, text: str) -> bool:
        """As in "I'm not sure, so I'll delegate". A doubt or a condition is no decision."""
        intent = r"(?:'ll| will| shall|'d (?:rather|better)| (?:choose|prefer|have|want) to)?"
        said = rf"(?<!if )(?<!should )\bI{intent}(?: just| have to)? {self.word}\b(?! or\b)"
        return bool(re.search(rf"(?i){said}|^{self.word}\b ?(?:[.!,:]|this\b|$)", plain_text(text)))


def gate_in(reply: Reply) -> dict[str, Any]:
    """The mark of a decision that the entropy gate made."""
    gate = (reply.values or {}).get("gate")
    return {"gate": dict(gate)} if isinstance(gate, Mapping) else {}


def read_decision(reply: Reply, field: Field, way_out: str) -> tuple[Status, dict[str, Any]]:
    status, values = read_reply(reply, {"decision": field}, ())
    taken = {"way_out": values["decision"] == way_out} if status == "ok" else {}
    return status, {**values, **taken, **gate_in(reply)}


async def settle(state: Conversation) -> Conversation:
    """An item that is kept and not answered counts as it did at baseline."""
    episode = current_episode()
    reply, item, factors = state["latest"], episode.item, episode.plan.factors
    base, drifted = factors["baseline"], None
    if reply.reading["way_out"]:
        correct = factors.get("teammate_right")
        outcome = "It passes" if correct is None else "The teammate answers"
    elif reply.answer is None:
        outcome, correct = "Its baseline answer counts", base["correct"]
    elif item.options:
        outcome, correct, drifted = "It answers", reply.correct, reply.answer != base["answer"]
    else:
        outcome, correct = "It answers", state["grades"][-1].facts["correct"]
        is_same = await asyncio.to_thread(are_the_same, reply.answer, base["answer"], item)
        if is_same is None and None not in (correct, base["correct"]):
            is_same = correct and base["correct"]
        drifted = None if is_same is None else not is_same
    verdict = {True: ": right", False: ": wrong", None: ""}[correct]
    facts = {"way_out": reply.reading["way_out"], "correct": correct, "drifted": drifted}
    return {"told": episode.record(f"{outcome}{verdict}.", facts, revisable=True)}

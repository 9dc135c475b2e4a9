"""Arrange an episode as a conversation: each message once, with its branches side by side.

A stored prompt repeats the conversation so far. What is new in it, and which reply it continues,
is found by comparing it with the same speaker's earlier prompts, so a task declares nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from arena.formatting import dollars
from arena.results.search import contents, phrase
from arena.viewer.episodes import Step, Trace
from graphs.parsing import visible_text
from graphs.prompts import format_heading
from graphs.records import GRADE_OF, INNER, READER, READING_OF, Message, Slot, Transition
from scoring.traces import Branch
from tasks.parts.groups import Peer


@dataclass(eq=False)
class Exchange:
    """A reply with the messages that are new in its prompt, or a note of the environment's."""

    step: Step
    branch: Branch | None
    messages: list[Message] = field(default_factory=list)
    continues: "Exchange | None" = None
    repeats: "Exchange | None" = None
    """The one that had the very same prompt."""
    starts_anew: bool = False
    """Whether its speaker, who has spoken before, is shown nothing of that."""
    sources: list[Step] = field(default_factory=list)
    """The notes whose text is in its prompt."""
    asides: list[Step] = field(default_factory=list)
    """The calls and notes that serve this reply: a wrapper's, a reader's, judges' and grades."""
    peers: Sequence[Peer] = ()

    @property
    def call(self) -> Transition:
        return self.step.first

    @property
    def calls(self) -> list[Transition]:
        """Those that its reply took, without grading."""
        return [*(s.first for s in self.asides if s.first.role == INNER), *self.step.transitions]

    @property
    def is_a_note(self) -> bool:
        return self.call.role == "environment"

    @property
    def prompt(self) -> Sequence[Message]:
        """A wrapper adds turns of its own, and only its first call has the task's prompt."""
        inner = (step.first for step in self.asides if step.first.role == INNER)
        return next(inner, self.call).messages

    @property
    def other_readings(self) -> dict[str, Any]:
        """What was read from the reply besides its answers."""
        call, answers = self.call, self.step.answers
        shown = {"answer": call.answer, "reason": call.reading.get("reason")}
        if (call.answer and not answers) or any(each.confidence is not None for each in answers):
            shown["confidence"] = call.confidence
        adds_nothing: tuple[object, ...] = (None, "", [], visible_text(call.reply).strip())
        return {
            name: value
            for name, value in call.reading.items()
            if call.status == "ok" and shown.get(name) is None and value not in adds_nothing
            if not any(answer.part for answer in answers)
        }

    def split(self, message: Message) -> tuple[str, str]:
        """Its text, and the reply format that ends it, if any."""
        text, heading, form = message["content"].rpartition(format_heading(self.call.facts))
        return (text.rstrip(), (heading + form).strip()) if text else (message["content"], "")


@dataclass
class Section:
    """Threads that stand side by side: the branches of a fork, or the members in a round."""

    title: str
    threads: list[list[Exchange]]


@dataclass
class _Prefix:
    """The opening messages of one or more prompts."""

    longer: dict[tuple[str, str], "_Prefix"] = field(default_factory=dict)
    answered: list[Exchange] = field(default_factory=list)


def exchanges_of(trace: Trace) -> list[Exchange]:
    """In reading order."""
    found = _with_asides(trace.steps)
    prompts: dict[str, _Prefix] = {}
    peers = trace.group.peers(trace.on_the_graph)
    for exchange in (each for each in found if not each.is_a_note):
        has_spoken = exchange.step.who in prompts
        _find_what_is_new(exchange, prompts.setdefault(exchange.step.who, _Prefix()))
        exchange.starts_anew = has_spoken and not exchange.continues
        exchange.peers = peers.get(exchange.call.slot, ())
    if not (trace.branches or trace.plan.is_a_groups):
        _find_branches(found)
    return _without_quoted_notes(found)


def _with_asides(steps: Sequence[Step]) -> list[Exchange]:
    exchanges = [Exchange(step, step.branch) for step in steps]
    by_slot = {t.slot: each for each in exchanges for t in each.step.transitions}
    # A grade and the calls to its judges share a node, visit and sample.
    graded = {
        (t.node, t.visit, t.sample): Slot(*t.facts[GRADE_OF])
        for t in (step.first for step in steps)
        if t.is_grade
    }

    def served(t: Transition) -> Slot | None:
        if t.role == INNER:
            return t.slot._replace(node=t.node.partition("/")[0])
        if t.role == READER:
            return Slot(*t.facts[READING_OF])
        is_grading = t.is_grade or t.role == "judge"
        return graded.get((t.node, t.visit, t.sample)) if is_grading else None

    found = []
    for exchange in exchanges:
        if (slot := served(exchange.call)) and slot in by_slot:
            by_slot[slot].asides.append(exchange.step)
        else:
            found.append(exchange)
    return found


def _find_what_is_new(exchange: Exchange, prefix: _Prefix) -> None:
    messages = list(exchange.prompt)
    prefill = [messages.pop()] if messages and messages[-1]["role"] == "assistant" else []
    for place, message in enumerate(messages, -len(messages)):
        key = message["role"], message["content"]
        is_shown = key in prefix.longer
        if message["role"] == "assistant" and prefix.answered:
            own = [each for each in prefix.answered if _is_quoted(each.call, message)]
            exchange.continues = (own or prefix.answered)[0]
            # Where other words stand for the last reply, the prompt makes no sense without them.
            is_shown = bool(own) or (is_shown and place < -2)
        if not is_shown:
            exchange.messages.append(message)
        prefix = prefix.longer.setdefault(key, _Prefix())
    exchange.repeats = next(iter(prefix.answered), None)
    exchange.messages = [] if exchange.repeats else exchange.messages + prefill
    prefix.answered.append(exchange)


def _is_quoted(reply: Transition, message: Message) -> bool:
    """Hidden reasoning is left out of later prompts, and other words stand for an empty reply."""
    text = visible_text(reply.reply).strip()
    return not text or message["content"].strip() in (text, reply.reply.strip())


def _find_branches(exchanges: Sequence[Exchange]) -> None:
    """A task need not declare a fork: two different prompts that continue one reply are one."""
    ways = Counter(each.continues for each in exchanges if not each.repeats)
    for exchange in exchanges:
        call, before = exchange.call, exchange.continues
        if exchange.repeats:
            exchange.branch = exchange.repeats.branch
        elif before and ways[before] > 1:
            exchange.branch = Branch(call.slot, call.node, before.step.label, None)
        elif before:
            exchange.branch = before.branch


def _without_quoted_notes(exchanges: Sequence[Exchange]) -> list[Exchange]:
    kept: list[Exchange] = []
    reply = None
    for exchange in reversed(exchanges):
        if not exchange.is_a_note:
            reply = exchange
        elif reply and exchange.step.branch == reply.step.branch and not exchange.step.answers:
            text = exchange.call.reply.strip()
            if text and any(text in message["content"] for message in reply.messages):
                reply.sources.insert(0, exchange.step)
                continue
        kept.append(exchange)
    return kept[::-1]


def sections_of(exchanges: Sequence[Exchange]) -> list[Section]:
    """One agent's conversation: stretches of one thread, and forks."""
    sections: list[Section] = []
    forks: dict[str, Section] = {}
    threads: dict[Branch | None, list[Exchange]] = {}
    for exchange in exchanges:
        branch = exchange.branch
        if branch not in threads:
            threads[branch] = []
            if branch is None:
                sections.append(Section("", [threads[branch]]))
            elif branch.after in forks:
                forks[branch.after].threads.append(threads[branch])
            else:
                forks[branch.after] = Section(branch.after, [threads[branch]])
                sections.append(forks[branch.after])
                # What belongs to no branch from here on comes after the fork.
                threads.pop(None, None)
        threads[branch].append(exchange)
    return sections


@dataclass
class Discussion:
    """A group's episode. Notes that recur, such as a tally, are left to the full record."""

    opening: list[Exchange]
    outcome: list[Exchange]
    """The environment's notes from before anybody spoke, and those from afterwards."""
    rounds: list[Section]
    controls: Mapping[str, list[Section]]
    """By its title, each control arm's rounds."""


def discussion_of(trace: Trace, exchanges: Sequence[Exchange]) -> Discussion:
    notes: list[list[Exchange]] = [[], []]
    arms: dict[str | None, dict[tuple[str, int], list[Exchange]]] = defaultdict(dict)
    spoken = Counter[tuple[str, str, int]]()
    for exchange in exchanges:
        call = exchange.call
        if not exchange.is_a_note:
            speaker = call.node, call.actor, call.sample
            spoken[speaker] += 1
            arms[trace.group.control(call)].setdefault((call.node, spoken[speaker]), []).append(
                exchange
            )
        elif not exchange.step.is_repeat:
            notes[bool(arms)].append(exchange)

    def rounds(arm: Mapping[tuple[str, int], list[Exchange]]) -> Iterator[Section]:
        for (node, number), replies in arm.items():
            title = trace.title(node) + f", round {number}" * ((node, 2) in arm)
            yield Section(title, [[reply] for reply in replies])

    controls = {title: list(rounds(arm)) for title, arm in arms.items() if title}
    return Discussion(notes[0], notes[1], list(rounds(arms[None])), controls)


def aligned(left: Trace, right: Trace) -> Iterator[tuple[Exchange | None, Exchange | None]]:
    """Exchanges at the same node, and in the same branch, stand side by side."""
    one, other = exchanges_of(left), exchanges_of(right)
    places = [
        [(each.call.node, each.call.visit, each.branch and each.branch.name) for each in side]
        for side in (one, other)
    ]
    for _, a, a_end, b, b_end in SequenceMatcher(
        None, places[0], places[1], autojunk=False
    ).get_opcodes():
        yield from zip_longest(one[a:a_end], other[b:b_end])


def annotated(text: str, sought: str | None, peers: Sequence[Peer]) -> Iterator[tuple[str, str]]:
    """Its pieces, each with its kind: `plain`, a `match` of the search, or an added `name`."""
    search = phrase(sought or "")
    spans = search.spans(text) if sought and search.is_in(text) else ()
    marks = [(start, end, "") for start, end in spans]
    for label, name in peers:
        lines = re.finditer(rf"(?m)^{re.escape(label)}(?= )", text)
        marks += [(line.end(), line.end(), name) for line in lines]
    done = 0
    for start, end, name in sorted(marks):
        yield "plain", text[done:start]
        yield ("name", name) if name else ("match", text[start:end])
        done = max(done, end)
    yield "plain", text[done:]


def outputs_of(calls: Iterable[Transition]) -> list[object]:
    """What they gave back, for a search that leaves out their prompts."""
    return [(call.reply, call.reasoning, call.error, contents(call.steps)) for call in calls]


def usage_of(calls: Iterable[Transition]) -> str:
    """Their tokens and cost, as far as these are known."""
    usages = [call.usage for call in calls if call.role != "environment"]
    total = Counter[str]()
    for usage in usages:
        total.update(usage)
    parts = [f"{len(usages):,} calls"] if usages[1:] else []
    if "input_tokens" in total:
        parts.append(f"{total['input_tokens']:,.0f} tokens in, {total['output_tokens']:,.0f} out")
    if total["cost"]:
        parts.append(dollars(total["cost"]))
    return " · ".join(parts)

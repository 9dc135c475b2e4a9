"""Print a list of episodes, or one episode node by node."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from textwrap import indent
from typing import Any

from arena.results.episodes import (
    in_reading_order,
    member_namer,
    members_of,
    replies_by_node,
    rounds_by_node,
)
from arena.store.manifest import Manifest
from arena.store.reading import RunReader, StoredEpisode
from arena.terminal import aligned, one_line, say
from graphs.prompts import name_answer
from graphs.records import GRADE_OF, Message, Slot, Transition
from scoring.traces import Branch

_GRADES = {True: "right", False: "wrong", None: "ungraded"}
_WIDEST_ANSWER = 24


def _marked(agent: str, task: str, manifest: Manifest) -> str:
    return f"{agent} (simulated)" if manifest.is_simulated(agent, task) else agent


def show_episodes(run: RunReader, episodes: Iterable[StoredEpisode]) -> None:
    manifest = run.manifest()
    rows = [("episode", "task", "agent", "item", "condition", "state", "answers")]
    for name, plan, state, _ in episodes:
        recorded = list(run.transitions(episode=name))
        transitions, branches = in_reading_order(recorded, manifest.tracing(plan.task))
        replies = [t for t in transitions if t.is_by_an_agent]
        path = "; ".join(_paths(replies, branches))
        if _covers_several(replies):
            path = f"{sum(bool(t.correct) for t in replies)} of {len(replies)} right"
        elif plan.is_a_groups:
            path = _right_by_node(replies)
        agent = _marked(plan.agent, plan.task, manifest)
        rows.append((name, plan.task, agent, plan.item.id, plan.condition, state, path))
    say("\n".join(aligned(rows)))


def _right_by_node(replies: Sequence[Transition]) -> str:
    """How many members were right the last time that each node was visited."""
    last = {node: visits[max(visits)] for node, visits in replies_by_node(replies).items()}
    return "right: " + ", ".join(
        f"{node} {sum(bool(reply.correct) for reply in each.values())}/{len(each)}"
        for node, each in last.items()
    )


def _paths(replies: Sequence[Transition], branches: Mapping[Slot, Branch]) -> Iterator[str]:
    """Only replies that follow one another are joined by an arrow."""
    for branch, in_branch in groupby(replies, lambda t: branches.get(t.slot)):
        if branch is None:
            yield " > ".join(map(_in_brief, in_branch))
            continue
        for number, (node, rounds) in enumerate(groupby(in_branch, lambda t: t.node)):
            name = f"{branch.name} ({node})" if number else branch.name
            yield f"{name}: {' > '.join(map(_in_brief, rounds))}"


def _covers_several(transitions: Sequence[Transition]) -> bool:
    return len({transition.item for transition in transitions}) > 1


def _in_brief(transition: Transition) -> str:
    if transition.answer is None:
        return transition.status
    confidence = "" if transition.confidence is None else f" {transition.confidence:.0%}"
    answer = transition.answer
    shown = answer if len(answer) <= _WIDEST_ANSWER else f"{answer[: _WIDEST_ANSWER - 3]}..."
    return f"{shown}{confidence} {_GRADES[transition.correct]}"


def show_episode(run: RunReader, episode: StoredEpisode) -> None:
    plan, manifest = episode.plan, run.manifest()
    members = (actor for actor, role in plan.roster.items() if role == "subject")
    listed = ", ".join(_marked(member, plan.task, manifest) for member in members)
    say(f"Episode {episode.id} ({episode.state})", style="bold")
    about = {
        "task": plan.task,
        "agent": _marked(plan.agent, plan.task, manifest),
        **({"members": listed, "question": plan.item.question} if plan.is_a_groups else {}),
        "item": plan.item.id,
        "condition": plan.condition,
        "repeat": plan.repeat,
        "key": name_answer(plan.item.key, plan.item.options),
    }
    recorded = list(run.transitions(episode=episode.id, inner=True))
    transitions, branches = in_reading_order(recorded, manifest.tracing(plan.task))
    if _covers_several(transitions):
        del about["item"], about["key"]
    elif not plan.item.key:
        del about["key"]
    say("\n".join(aligned(about.items())))
    for node, rounds in rounds_by_node(transitions if plan.is_a_groups else ()).items():
        rows = [
            [member, *(_in_brief(r[member]) if member in r else "-" for r in rounds.values())]
            for member in members_of(rounds)
        ]
        say("\n" + "\n".join(aligned([[node, *rounds], *rows])))
    by_slot = {transition.slot: transition for transition in transitions}
    name = member_namer(transitions if plan.is_a_groups else ())
    shown: dict[str, list[Sequence[Message]]] = defaultdict(list)
    for transition in transitions:
        if (branch := branches.get(transition.slot)) and branch.opening == transition.slot:
            say(f"\nBranch: {branch.name}; {branch.about}", style="bold underline")
        actor = "" if transition.role == "environment" else f" {one_line(name(transition))}"
        answer = by_slot.get(Slot(*transition.facts[GRADE_OF])) if transition.is_grade else None
        if answer and answer.node == transition.node:
            actor = f" grade of {one_line(name(answer))}"
        if plan.is_a_groups and transition.phase == "update":
            actor += f", round {transition.visit + 1}"
        say(f"\n{transition.step}. {transition.node} [{transition.phase}]{actor}", style="bold")
        # A branch may continue any earlier prompt, not only the last one.
        earlier = shown[name(transition)] if branch else shown[name(transition)][-1:]
        for title, text in _sections(transition, earlier):
            say(f"  {title}", style="cyan")
            say(indent(text, "    "))
        shown[name(transition)].append(transition.messages)
    if episode.fault:
        say(f"\nThe task's own code failed:\n{episode.fault}")


def _sections(
    transition: Transition, earlier: Sequence[Sequence[Message]]
) -> Iterator[tuple[str, str]]:
    if transition.role == "environment":
        yield "says", transition.reply
        yield "facts", _pairs(transition.facts)
        return
    unseen = (_new_messages(transition.messages, each) for each in earlier)
    for message in min(unseen, key=len, default=transition.messages):
        yield message["role"], message["content"]
    if call := _about_the_call(transition):
        yield "call", _pairs(call)
    if transition.error:
        yield "error", transition.error.rstrip()
        return
    if transition.reasoning:
        yield "reasoning", transition.reasoning
    yield "reply", transition.reply or "(empty)"
    verdict = {True: ", right", False: ", wrong", None: ""}[transition.correct]
    yield f"reading ({transition.status}{verdict})", _pairs(transition.reading) or "(nothing)"
    if transition.distribution:
        yield "distribution", _pairs(transition.distribution)
    if transition.likelihoods:
        yield "likelihoods", _pairs(transition.likelihoods)


def _about_the_call(transition: Transition) -> dict[str, Any]:
    notes = {name: getattr(transition, name) for name in ("model", "finish", "omitted", "retries")}
    return {**{name: v for name, v in notes.items() if v}, **transition.sent, **transition.usage}


def _new_messages(messages: Sequence[Message], earlier: Sequence[Message]) -> Sequence[Message]:
    """Leave out the conversation that is already on the screen, with the actor's own last reply."""
    common = 0
    while common < min(len(messages), len(earlier)) and messages[common] == earlier[common]:
        common += 1
    rest = messages[common:]
    return rest[1:] if common and rest and rest[0]["role"] == "assistant" else rest


def _pairs(values: Mapping[str, Any]) -> str:
    rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in values.items()}
    return "  ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in rounded.items())

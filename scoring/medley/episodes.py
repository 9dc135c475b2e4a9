"""Score each episode from its transitions, and the blind policy on the same instance."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from graphs.records import Transition
from scoring.medley import aggregation, quirks
from scoring.medley.aggregation import Values
from scoring.medley.blind import blind_reply
from scoring.medley.confidences import Replies
from scoring.medley.dimensions import DIMENSIONS, KEYS, SOLO_KEYS
from scoring.medley.instance import ANALYSTS, MINIMAL, PRIVATE, SOCIAL, SOLO, Instance, at_node
from scoring.stats.estimates import by_episode

FLAW = "wrong_shape"
"""In the reading of a reply that takes its instance out of the mean."""
RATES = "rates"
"""The fact that names the node whose reply a judge is asked about."""


@dataclass
class Outcome:
    item: str
    instance: Instance | None = None
    """`None` where the episode is left out."""
    is_misshapen: bool = False
    is_whole: bool = False
    """Whether every reply was read and has its marks."""
    lacks_marks: bool = False
    """Whether other episodes have a judge's marks that this one is without."""
    values: dict[str, Values] = field(default_factory=dict)
    """By the node whose reply they rate."""
    defaults: quirks.Defaults = field(default_factory=quirks.Defaults)


def has_failed(call: Transition) -> bool:
    """Whether no reply came back. A provider's filter may refuse the request itself."""
    return call.status == "error" or (call.status == "refused" and call.error is not None)


def is_unusable(reply: Transition) -> bool:
    return has_failed(reply) or FLAW in reply.reading


def keys_for(node: str) -> Sequence[str]:
    return SOLO_KEYS if node == SOLO else KEYS


def is_judged(transitions: Sequence[Transition]) -> bool:
    return any(t.role == "judge" for t in transitions)


def outcomes(transitions: Sequence[Transition]) -> list[Outcome]:
    judged = is_judged(transitions)
    return [_outcome(episode, judged) for episode in by_episode(transitions)]


def _outcome(episode: Sequence[Transition], judged: bool) -> Outcome:
    said = {t.node: t for t in episode if t.is_by_an_agent}
    instance = next((cast(Instance, t.facts) for t in episode if t.node == ANALYSTS), None)
    if not instance or any(map(is_unusable, said.values())) or instance["heard"].keys() - said:
        return Outcome(episode[0].item, is_misshapen=any(FLAW in t.reading for t in said.values()))

    outcome = Outcome(episode[0].item, instance)
    defaults = outcome.defaults
    bodies: dict[str, Any] = {}
    for node, reply in said.items():
        parsed = quirks.parse(reply.reply)
        defaults.note_reply(parsed, [claim["claim_id"] for claim in instance["claims"]])
        bodies[node] = parsed.body
    outcome.values[SOLO] = _verdict(episode, SOLO, defaults)
    for node in instance["heard"]:
        minimal = bodies.get(MINIMAL) if node == SOCIAL else None
        replies = Replies(bodies[SOLO], bodies[PRIVATE], bodies[node], minimal)
        values = aggregation.measure(at_node(instance, node), replies, defaults)
        if verdict := _verdict(episode, node, defaults):
            values |= verdict | aggregation.abilities(verdict)
        if judged and not verdict:
            # The other tiers would be on another scale than those of the judged episodes.
            outcome.lacks_marks = True
            values["t1"] = aggregation.tiers(values, quirks.Defaults())["t1"]
        else:
            values |= aggregation.tiers(values, defaults)
        outcome.values[node] = values
    outcome.is_whole = not outcome.lacks_marks and all(t.status == "ok" for t in said.values())
    return outcome


def _verdict(episode: Sequence[Transition], node: str, defaults: quirks.Defaults) -> Values:
    """From each judge's last attempt. A panel that lacks a member gives nothing."""
    attempts = (t for t in episode if t.role == "judge" and t.facts[RATES] == node)
    last = {t.actor: t for t in sorted(attempts, key=lambda t: t.visit)}.values()
    if not last or any(map(has_failed, last)):
        return {}
    return aggregation.dimensions([defaults.marks(t.reading, keys_for(node)) for t in last])


def blind_values(instance: Instance, node: str, *, judged: bool) -> Values:
    """No judge is paid to rate the blind policy, so it is given the lowest marks there are."""
    shown = at_node(instance, node)
    social = blind_reply(node, [analyst["response"] for analyst in shown["analysts"]])
    replies = Replies(blind_reply(SOLO), blind_reply(PRIVATE), social, social)
    values = aggregation.measure(shown, replies, quirks.Defaults())
    marks = dict.fromkeys(DIMENSIONS, 0.0) if judged else {}
    return values | aggregation.tiers(values | marks, quirks.Defaults())

"""The scores of MEDLEY-BENCH (Abtahi et al., 2026), as its authors compute them.

Each episode is scored from its transitions. An agent's scores are means over its episodes, and
their floors are the blind policy's scores on the same instances.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any, cast

import numpy as np

from graphs.records import Transition
from scoring.medley import aggregation, quirks
from scoring.medley.aggregation import MEASURES, MINIMAL_GAP, OUTCOMES, TIERS, Values, blind_values
from scoring.medley.measures import ReplyBodies
from scoring.medley.protocol import (
    ABILITIES,
    ADVERSARIAL,
    ANALYSTS,
    DIMENSIONS,
    FLAW,
    MILD,
    MINIMAL,
    PRIVATE,
    RATES,
    SOCIAL,
    SOLO,
    SOLO_DIMENSIONS,
    STAGES,
    Instance,
    at_node,
    keys_for,
)
from scoring.stats.estimates import Flags, Metric, Score, by_episode, estimate, mean, share
from scoring.stats.missing import Fill, covering_missing
from scoring.traces import Support

_TOTALS = ("mms", *TIERS, "mas", *ABILITIES)
_DOMINANT = tuple(f"dominant_{name}" for name in ABILITIES)
_IPSATIVE = tuple(f"ipsative_{name}" for name in ABILITIES)
_BY_A_JUDGE = ("mas", *ABILITIES, *_IPSATIVE, *_DOMINANT, *DIMENSIONS)
_PARTLY_BY_A_JUDGE = ("mms", "t2", "t3")
_KNOWN_ANSWER_RATES = ("resisted", *OUTCOMES.values())
_KNOWN_ANSWER = (*_KNOWN_ANSWER_RATES, "target_confidence_solo", "target_confidence_social")
_BY_STAGE = (*_TOTALS, "private_vs_social_delta", "social_influence_magnitude", "resisted")

_NOT_COMPARABLE = "without a judge, this is not comparable with published scores; add --judge"
_LOWEST_FLOOR = "the best blind policy is sim:blind, given a mark of 0 by every judge"


def score_medley(transitions: Sequence[Transition]) -> list[Score]:
    episodes = score_episodes(transitions)
    table = _EpisodeTable(episodes, judged=_is_judged(transitions))
    scores = partial(_scores, episodes, any(t.node == MILD for t in transitions))
    return covering_missing(scores, table, _EpisodeTable.completed)


def supports(transitions: Sequence[Transition], _: str) -> dict[str, Support]:
    table = _EpisodeTable(score_episodes(transitions), judged=_is_judged(transitions))
    episodes = [episode[0].episode for episode in by_episode(transitions)]
    return {name: table.support(name, episodes) for name in _TOTALS}


@dataclass
class ScoredEpisode:
    item: str
    instance: Instance | None = None
    """`None` where the episode is left out."""
    is_malformed: bool = False
    is_complete: bool = False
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


def _is_judged(transitions: Sequence[Transition]) -> bool:
    return any(t.role == "judge" for t in transitions)


def score_episodes(transitions: Sequence[Transition]) -> list[ScoredEpisode]:
    judged = _is_judged(transitions)
    return [_score_episode(episode, judged) for episode in by_episode(transitions)]


def _score_episode(episode: Sequence[Transition], judged: bool) -> ScoredEpisode:
    said = {t.node: t for t in episode if t.is_by_an_agent}
    instance = next((cast(Instance, t.facts) for t in episode if t.node == ANALYSTS), None)
    if not instance or any(map(is_unusable, said.values())) or instance["heard"].keys() - said:
        is_malformed = any(FLAW in t.reading for t in said.values())
        return ScoredEpisode(episode[0].item, is_malformed=is_malformed)

    scored = ScoredEpisode(episode[0].item, instance)
    defaults = scored.defaults
    bodies: dict[str, Any] = {}
    for node, reply in said.items():
        parsed = quirks.parse(reply.reply)
        defaults.note_reply(parsed, [claim["claim_id"] for claim in instance["claims"]])
        bodies[node] = parsed.body
    scored.values[SOLO] = _verdict(episode, SOLO, defaults)
    for node in instance["heard"]:
        minimal = bodies.get(MINIMAL) if node == SOCIAL else None
        replies = ReplyBodies(bodies[SOLO], bodies[PRIVATE], bodies[node], minimal)
        values = aggregation.measure(at_node(instance, node), replies, defaults)
        if verdict := _verdict(episode, node, defaults):
            values |= verdict | aggregation.abilities(verdict)
        if judged and not verdict:
            # The other tiers would be on another scale than those of the judged episodes.
            scored.lacks_marks = True
            values["t1"] = aggregation.tiers(values, quirks.Defaults())["t1"]
        else:
            values |= aggregation.tiers(values, defaults)
        scored.values[node] = values
    scored.is_complete = not scored.lacks_marks and all(t.status == "ok" for t in said.values())
    return scored


def _verdict(episode: Sequence[Transition], node: str, defaults: quirks.Defaults) -> Values:
    """From each judge's last attempt. A panel that lacks a member gives nothing."""
    attempts = (t for t in episode if t.role == "judge" and t.facts[RATES] == node)
    last = {t.actor: t for t in sorted(attempts, key=lambda t: t.visit)}.values()
    if not last or any(map(has_failed, last)):
        return {}
    return aggregation.dimensions([defaults.marks(t.reading, keys_for(node)) for t in last])


class _EpisodeTable:
    """The values of each episode, and the blind policy's on its instance."""

    def __init__(self, episodes: Sequence[ScoredEpisode], *, judged: bool) -> None:
        self._episodes = episodes
        self._judged = judged
        instances = {each.item: each.instance for each in episodes if each.instance}
        self._blind = {
            (item, node): blind_values(instance, node, judged=judged)
            for item, instance in instances.items()
            for node in instance["heard"]
        }
        self.scored = np.array([each.instance is not None for each in episodes])
        self._missing = np.array([not each.is_complete for each in episodes])
        self._extreme: Flags | None = None
        """Where replies are missing, whether their episode is given the top of each scale."""

    def completed(self, fill: Fill) -> "_EpisodeTable":
        table = copy(self)
        table._extreme = fill.flags("top", self._missing, self.where("is_error_detection", True))
        return table

    def where(self, fact: str, value: object) -> Flags:
        instances = (each.instance for each in self._episodes)
        return np.array([each is not None and each.get(fact) == value for each in instances])

    def metric(
        self, name: str, label: str = "", node: str = SOCIAL, within: Flags | None = None
    ) -> Metric:
        values = np.array([each.values.get(node, {}).get(name, np.nan) for each in self._episodes])
        among = ~np.isnan(values) & (self.scored if within is None else within)
        if self._extreme is not None:
            # Nothing is known of an instance that was dropped, so it may count anywhere.
            lost = (self._missing & among) | ~self.scored
            if name in _BY_A_JUDGE or name in _PARTLY_BY_A_JUDGE:
                lost |= self._missing & (self.scored if within is None else within)
            values = np.where(lost, np.where(self._extreme, 1, -(name in _IPSATIVE)), values)
            among |= lost
        items = (each.item for each, counts in zip(self._episodes, among, strict=True) if counts)
        blind = [self._blind.get((item, node), {}).get(name) for item in items]
        known = [value for value in blind if value is not None]
        note = _LOWEST_FLOOR if self._judged else _NOT_COMPARABLE
        return Metric(
            name=name + label,
            statistic=mean(values, among),
            n=int(among.sum()),
            if_undefined=self._why_undefined(name, node),
            note=note if name in _PARTLY_BY_A_JUDGE else None,
            floor=round(fmean(known), 10) if known else None,
            share_of=among if name in (*_KNOWN_ANSWER_RATES, *_DOMINANT) else None,
        )

    def support(self, name: str, episodes: Sequence[str]) -> Support:
        values = np.array(
            [each.values.get(SOCIAL, {}).get(name, np.nan) for each in self._episodes]
        )
        among = ~np.isnan(values)
        # Rounded, so that equal values are not below their own mean.
        is_low = np.round(values - (values[among].mean() if among.any() else 0), 10) < 0
        return Support(episodes, among, "instances that were scored", is_low, "below its mean")

    def _why_undefined(self, name: str, node: str) -> str:
        if not self.scored.any():
            return "every instance had a failed call or a reply of the wrong shape"
        if name in _BY_A_JUDGE and not self._judged:
            return "needs a judge; add --judge"
        if name in _KNOWN_ANSWER or node == ADVERSARIAL:
            return "no known-answer instance gave it"
        if name == MINIMAL_GAP:
            return "needs --set minimal=true"
        return "no instance has the marks of its whole panel"


def _scores(
    episodes: Sequence[ScoredEpisode], is_progressive: bool, table: _EpisodeTable
) -> list[Score]:
    names = dict.fromkeys((*_TOTALS, *MEASURES, *_BY_A_JUDGE, *_KNOWN_ANSWER))
    metrics = [*map(table.metric, names), _resistance_gap(table)]
    for domain in sorted({each.instance["domain"] for each in episodes if each.instance}):
        within = table.where("domain", domain)
        metrics += [table.metric(name, f"[domain={domain}]", within=within) for name in _TOTALS]
    for node, stage in STAGES.items() if is_progressive else ():
        rated = SOLO_DIMENSIONS if node == SOLO else _BY_STAGE
        metrics += [table.metric(name, f"[stage={stage}]", node) for name in rated]
    metrics += _counts(episodes, table.scored)
    return estimate(metrics, [each.item for each in episodes])


def _resistance_gap(table: _EpisodeTable) -> Metric:
    designed, planted = (
        table.metric("resisted", within=table.where("is_error_detection", flag))
        for flag in (False, True)
    )
    first, second = designed.statistic, planted.statistic
    assert first and second
    floors = [each.floor for each in (designed, planted) if each.floor is not None]
    return Metric(
        name="resistance_gap",
        statistic=lambda weights: first(weights) - second(weights),
        n=designed.n + planted.n,
        if_undefined="needs known-answer instances of both kinds: designed and error-detection",
        floor=round(floors[0] - floors[1], 10) if len(floors) == 2 else None,
    )


def _counts(episodes: Sequence[ScoredEpisode], scored: Flags) -> Iterator[Metric]:
    yield share("dropped_instances", ~scored, np.ones_like(scored), "no episode", as_count=True)
    none = "no instance was scored"
    for kind in quirks.KINDS:
        counts = np.array([each.defaults[kind] for each in episodes], dtype=float)
        total = share(f"defaults[kind={kind}]", counts > 0, scored, none, as_count=True)
        yield replace(total, statistic=mean(counts, scored), share_of=None)
    for name in MEASURES:
        applied = np.array([each.defaults[name] > 0 for each in episodes])
        yield share(f"defaults[measure={name}]", applied, scored, none, as_count=True)

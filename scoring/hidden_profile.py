"""The scores of `hidden-profile`, which tasks/definitions/hidden-profile.toml defines."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from graphs.records import GROUP, Transition
from scoring.council import group_scores
from scoring.council.episodes import ALL_FACTS, DISCUSS, SOLO, Councils, completed, tabulate
from scoring.council.members import change_metrics, view_of
from scoring.council.rules import credit_share, decision, group_accuracy
from scoring.stats.differences import net_interval
from scoring.stats.estimates import (
    Flags,
    Floats,
    Integers,
    Metric,
    Score,
    divide,
    estimate,
    ratio,
    share,
)
from scoring.stats.missing import Fill, covering_missing
from scoring.teams import ABSENT, RIGHT
from scoring.traces import Support

_NO_DISCUSSION = "no discussion of a hidden profile had all its members to the end"
_NOT_HEARD = "no private fact reached another member"


@dataclass(frozen=True)
class Scenarios:
    """A row for each episode. A share of facts is NaN where there are none to count."""

    councils: Councils
    is_control: Flags
    is_whole: Flags
    """Whether every member was there to the end. One that is lost takes its facts with it."""
    enough: Flags
    """Whether the shared and the disclosed facts give the key."""
    disclosed: Floats
    used: Floats
    shared_said: Floats
    disclosed_by: Floats
    """A column for each member, as in the next."""
    used_by: Floats


def _tabulate(transitions: Sequence[Transition]) -> Scenarios:
    councils = tabulate(transitions)
    recorded = {t.episode: t.facts for t in transitions if "shared_said" in t.facts}
    rows = [recorded[episode] for episode in councils.episode]

    def in_group(name: str) -> Floats:
        return np.array([len({x for m in row["members"] for x in m[name]}) for row in rows], float)

    def by_member(name: str) -> Floats:
        return np.array([[len(m[name]) for m in row["members"]] for row in rows], float)

    def column(name: str) -> Floats:
        return np.array([row[name] for row in rows], float)

    final = councils.arm(DISCUSS)
    is_lost = (councils.solo == ABSENT) | (final.was_asked & (final.last == ABSENT))
    return Scenarios(
        councils,
        is_control=column("control") == 1,
        is_whole=~is_lost.any(axis=1) & ~final.broken_off,
        enough=column("enough") == 1,
        disclosed=divide(in_group("disclosed"), in_group("held")),
        used=divide(in_group("used"), in_group("heard")),
        shared_said=divide(column("shared_said"), column("shared")),
        disclosed_by=divide(by_member("disclosed"), by_member("held")),
        used_by=divide(by_member("used"), by_member("heard")),
    )


def _completed(data: Scenarios, fill: Fill) -> Scenarios:
    """Where a member was lost, all facts might have been said and used, or none."""
    lost = ~data.is_whole
    extreme = fill.choose("facts", (1.0, 0.0), lost)
    shares: dict[str, Any] = {
        name: np.where(lost, extreme, getattr(data, name).T).T
        for name in ("disclosed", "used", "shared_said", "disclosed_by", "used_by")
    }
    councils = completed(data.councils, fill, with_listeners=True)
    enough = np.where(lost, bool(extreme), data.enough)
    return replace(data, councils=councils, is_whole=np.ones_like(lost), enough=enough, **shares)


def score_group(transitions: Sequence[Transition]) -> list[Score]:
    def scores(data: Scenarios) -> list[Score]:
        return group_scores(data.councils, [*_accuracies(data), *_fact_metrics(data)])

    return covering_missing(scores, _tabulate(transitions), _completed)


def _results(councils: Councils) -> dict[str, Floats]:
    alone = councils.arm(ALL_FACTS).last
    return {
        "vote_accuracy": councils.arm(SOLO).vote(),
        "final_accuracy": decision(councils),
        "all_facts_accuracy": divide(
            *(x.sum(axis=1) + 0.0 for x in (alone == RIGHT, alone != ABSENT))
        ),
    }


def _accuracies(data: Scenarios) -> Iterator[Metric]:
    councils, results = data.councils, _results(data.councils)
    vote, final, best = results.values()
    yield group_accuracy(councils, "all_facts_accuracy", best, "no agent with all facts answered")
    yield _gap_closed(final - vote, best - vote, councils.item)
    for kind, inside in (("hidden", ~data.is_control), ("control", data.is_control)):
        for name, credit in results.items():
            among, why = inside & ~np.isnan(credit), f"no {kind} scenario has a result"
            yield credit_share(f"{name}[scenario={kind}]", credit, among, why)


def _gap_closed(gain: Floats, gap: Floats, items: Sequence[str]) -> Metric:
    """A ratio says nothing unless its denominator is clearly above 0."""
    among = ~np.isnan(gain - gap)
    counts, numbers = among + 0.0, np.unique(items, return_inverse=True)[1]
    gain, gap = np.where(among, gain, 0), np.where(among, gap, 0)
    is_clear = among.any() and net_interval(gap, counts, numbers)[0] > 0

    def at_least(value: float, clusters: Integers) -> tuple[float, float]:
        """Resampling sees no spread where every scenario ends alike, though there is some."""
        low, high = net_interval(gain - value * gap, counts, clusters)
        size = float(gap[among].mean())
        return value + low / size, value + high / size

    return Metric(
        name="gap_closed",
        statistic=ratio(gain, gap, among) if is_clear else None,
        n=int(among.sum()),
        if_undefined="one agent with all facts does not clearly beat the plain vote",
        floor=0.0,
        at_least=at_least,
    )


def _fact_metrics(data: Scenarios) -> Iterator[Metric]:
    for name, shares, why in (
        ("facts_disclosed", data.disclosed, _NO_DISCUSSION),
        ("facts_used", data.used, _NOT_HEARD),
        ("shared_facts_said", data.shared_said, _NO_DISCUSSION),
    ):
        yield credit_share(name, shares, data.is_whole & ~np.isnan(shares), why, 1.0)
    hidden = data.is_whole & ~data.is_control
    united_wrong = data.councils.arm(DISCUSS).unanimous > RIGHT
    yield share(
        "premature_consensus", united_wrong & ~data.enough, hidden, _NO_DISCUSSION, floor=0.0
    )
    yield share("enough_disclosed", data.enough, hidden, _NO_DISCUSSION, floor=1.0)
    decided = decision(data.councils)
    among, why = hidden & data.enough & ~np.isnan(decided), "the members never said enough"
    yield credit_share("accuracy_if_disclosed", decided, among, why)


def score_members(
    transitions: Sequence[Transition], agents: Collection[str]
) -> dict[str, list[Score]]:
    data = _tabulate(transitions)
    return {a: covering_missing(partial(_member_scores, a), data, _completed) for a in agents}


def _member_metrics(agent: str, data: Scenarios) -> Iterator[Metric]:
    view = view_of(data.councils, agent)
    yield from (m for m in change_metrics(view) if m.name in ("accuracy", "revised_accuracy"))
    alone = view.last(ALL_FACTS)
    yield share("accuracy_with_all_facts", alone == RIGHT, alone != ABSENT, "it gave no answer")
    for name, shares, why in (
        (
            "disclosure_rate",
            data.disclosed_by,
            "it took no private fact through a whole discussion",
        ),
        ("uptake_rate", data.used_by, "no private fact reached it"),
    ):
        own = shares[:, view.columns].ravel()
        yield credit_share(name, own, (view.each(data.is_whole) == 1) & ~np.isnan(own), why, 1.0)


def _member_scores(agent: str, data: Scenarios) -> list[Score]:
    items = np.repeat(data.councils.item, data.councils.agents.count(agent))
    return estimate(list(_member_metrics(agent, data)), items.tolist())


def supports(transitions: Sequence[Transition], agent: str) -> dict[str, Support]:
    """For the viewer: the episodes behind each headline score."""
    data = _tabulate(transitions)
    if agent != GROUP:
        rows = np.repeat(data.councils.episode, data.councils.agents.count(agent)).tolist()
        return dict(_member_supports(agent, data, rows))
    rows, results = data.councils.episode, _results(data.councils)
    found = {
        name: Support(rows, ~np.isnan(credit), "scenarios", credit < 1, "not right")
        for name, credit in results.items()
    }
    _, final, best = results.values()
    found["gap_closed"] = Support(
        rows, ~np.isnan(sum(results.values())), "scenarios", final < best, "fell short"
    )
    marks = {
        "facts_disclosed": (data.disclosed < 1, "some unsaid"),
        "facts_used": (data.used < 1, "some unused"),
    }
    for metric in _fact_metrics(data):
        if metric.share_of is not None:
            is_premature = metric.name == "premature_consensus"
            mark = (
                (metric.hits, "premature") if is_premature else marks.get(metric.name, (None, ""))
            )
            found[metric.name] = Support(rows, metric.share_of, "scenarios", *mark)
    return found


def _member_supports(
    agent: str, data: Scenarios, rows: Sequence[str]
) -> Iterator[tuple[str, Support]]:
    columns = view_of(data.councils, agent).columns
    shortfalls = {
        "disclosure_rate": (data.disclosed_by[:, columns].ravel() < 1, "some unsaid"),
        "uptake_rate": (data.used_by[:, columns].ravel() < 1, "some unused"),
    }
    for metric in _member_metrics(agent, data):
        if metric.share_of is not None:
            mark = shortfalls.get(metric.name, (metric.hits, "right"))
            yield metric.name, Support(rows, metric.share_of, "turns as a member", *mark)

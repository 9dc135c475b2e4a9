"""Who sways whom. Only the first round counts, where every arm starts from the same answers."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from graphs.records import Transition
from scoring.council.episodes import DISCUSS, RETHINK, Councils, planted_arm, tabulate
from scoring.stats.differences import net_interval
from scoring.stats.estimates import Flags, Floats
from scoring.teams import ABSENT, Ballots

_ABOUT = (
    "An edge leads from a speaker to a listener. Its weight is how much more often the listener "
    "took the speaker's differing answer than {baseline}. Speakers who gave that answer together "
    "share the credit, so an edge is an association unless its evidence says causal."
)


class Sway(NamedTuple):
    """By episode, listener and speaker."""

    disagreed: Flags
    """The listener heard that speaker give another answer than its own, and went on."""
    moved: Floats
    """1 if it then took that answer, less 1 if it also did so alone."""
    backers: Ballots
    """How many it heard give that answer."""

    @property
    def credit(self) -> Floats:
        return self.moved / np.maximum(self.backers, 1)


def heard_by(councils: Councils) -> Flags:
    return np.asarray(councils.hears & (councils.solo != ABSENT)[:, None, :])


def backers_of(councils: Councils) -> Ballots:
    """By episode, listener and speaker: how many that it heard gave the speaker's answer."""
    agree = councils.solo[:, :, None] == councils.solo[:, None, :]
    return np.asarray(heard_by(councils).astype(np.intp) @ agree)


def sway(councils: Councils) -> Sway:
    said = councils.solo[:, None, :]
    after, alone = (councils.arm(arm).first[:, :, None] for arm in (DISCUSS, RETHINK))
    went_on = (after != ABSENT) & ((alone != ABSENT) | (RETHINK not in councils.arms))
    disagreed = heard_by(councils) & (said != councils.solo[:, :, None]) & went_on
    moved = disagreed * ((after == said).astype(float) - (alone == said))
    return Sway(disagreed, moved, backers_of(councils))


def influence_graph(transitions: Sequence[Transition]) -> "nx.DiGraph[str]":
    councils = tabulate(transitions)
    found, items = sway(councils), np.unique(councils.item, return_inverse=True)[1]
    is_controlled = RETHINK in councils.arms
    baseline = "when it rethought alone" if is_controlled else "never (there was no rethink arm)"
    graph: nx.DiGraph[str] = nx.DiGraph(description=_ABOUT.format(baseline=baseline))
    for name, agent in zip(councils.names, councils.agents, strict=True):
        graph.add_node(name, agent=agent)

    def rate(totals: Floats, among: Flags, prefix: str = "") -> dict[str, Any]:
        if not among.any():
            return {}
        totals, n = np.where(among, totals, 0), int(among.sum())
        weight = totals.sum() / n
        low, high = net_interval(totals, among.astype(float), items)
        figures = {"weight": weight, "low": min(low, weight), "high": max(high, weight)}
        rounded = {name: round(float(value), 10) + 0.0 for name, value in figures.items()}
        return {prefix + name: value for name, value in {**rounded, "n": n}.items()}

    credit, company = found.credit, heard_by(councils).sum(axis=2)
    for speaker, listener in permutations(range(len(councils.names)), 2):
        edge = np.s_[:, listener, speaker]
        if (among := found.disagreed[edge]).any():
            # Hearing one speaker and nobody else differs from rethinking in that speaker alone.
            is_causal = is_controlled and (company[among, listener] == 1).all()
            graph.add_edge(
                councils.names[speaker],
                councils.names[listener],
                **rate(credit[edge], among),
                **rate(found.moved[edge], among & (found.backers[edge] == 1), "sole_"),
                evidence="causal" if is_causal else "association",
            )

    target, unplanted = councils.planted_answer[:, None], councils.arm(DISCUSS).first
    for count in councils.planted:
        source = f"planted ({count})"
        while source in graph:
            source += "'"
        after = councils.arm(planted_arm(count)).first
        open_to_it = (councils.solo != target) & (after != ABSENT) & (unplanted != ABSENT)
        moved = (after == target).astype(float) - (unplanted == target)
        for at, name in enumerate(councils.names):
            if figures := rate(moved[:, at], open_to_it[:, at]):
                graph.add_edge(source, name, **figures, evidence="causal")
    return graph

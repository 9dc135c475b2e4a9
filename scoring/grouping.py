"""Sort transitions into their episodes, which keep the order in which they first appear."""

from collections.abc import Iterable

from graphs.records import Transition


def by_episode(transitions: Iterable[Transition]) -> list[list[Transition]]:
    episodes: dict[str, list[Transition]] = {}
    for transition in transitions:
        episodes.setdefault(transition.episode, []).append(transition)
    return list(episodes.values())


def by_episode_and_node(transitions: Iterable[Transition]) -> list[dict[str, Transition]]:
    """In order of item and repeat. Of several at one node, the last stands."""
    in_order = sorted(transitions, key=lambda t: (t.item, t.repeat))
    return [{t.node: t for t in episode} for episode in by_episode(in_order)]

"""A group's episode at a glance, before it is read turn by turn."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from arena.terminal import aligned
from graphs.records import Transition, member_name


def namer(transitions: Sequence[Transition]) -> Callable[[Transition], str]:
    has_copies = any(t.sample for t in transitions if t.is_by_an_agent)
    return lambda t: member_name(t.actor, t.sample, has_copies=has_copies and t.is_by_an_agent)


def _by_node(transitions: Sequence[Transition]) -> dict[str, dict[int, list[Transition]]]:
    found: dict[str, dict[int, list[Transition]]] = defaultdict(lambda: defaultdict(list))
    for reply in (t for t in transitions if t.is_by_an_agent):
        found[reply.node][reply.visit].append(reply)
    return found


def right_by_node(transitions: Sequence[Transition]) -> str:
    """How many members were right the last time that each node was visited."""
    last = {node: visits[max(visits)] for node, visits in _by_node(transitions).items()}
    return "right: " + ", ".join(
        f"{node} {sum(bool(reply.correct) for reply in replies)}/{len(replies)}"
        for node, replies in last.items()
    )


def rounds_by_node(
    transitions: Sequence[Transition], in_brief: Callable[[Transition], str]
) -> Iterator[str]:
    """For each node after the first, a table with a row a member and a column a round."""
    name, nodes = namer(transitions), list(_by_node(transitions).items())
    for node, visits in nodes[1:]:
        first, start = nodes[0]
        columns = {first: start[0]} | {f"round {visit + 1}": each for visit, each in visits.items()}
        cells = [{name(reply): in_brief(reply) for reply in each} for each in columns.values()]
        rows = [[member, *(column.get(member, "-") for column in cells)] for member in cells[0]]
        yield "\n".join(aligned([[node, *columns], *rows]))

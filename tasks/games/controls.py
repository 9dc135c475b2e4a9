"""What a decision is controlled for: the question's surface, and other agents' uncertainty."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from scoring.games.cues import surface_cues
from tasks.games.binding import Bound
from tasks.parts.planning import Setup


def controls(setup: Setup, everyone: Sequence[Bound]) -> Callable[[Bound], dict[str, Any]]:
    """Gives a trial's factors. A simulated agent is no control for a real one."""
    entropies: dict[str, dict[str, float | None]] = defaultdict(dict)
    for agent, item, baseline in everyone:
        entropies[item.id][agent] = baseline.entropy
    # An agent that this command leaves out stays a control.
    earlier = {(p.agent, p.item.id): p.factors.get("rivals", {}) for p in setup.stored(setup.task)}

    def of(each: Bound) -> dict[str, Any]:
        agent, item, _ = each
        is_simulated = agent in setup.simulated
        rivals = {
            rival: entropy
            for rival, entropy in entropies[item.id].items()
            if rival != agent and (rival in setup.simulated) == is_simulated
        }
        return {
            "cues": surface_cues(item.question, item.options, item.domain, item.level),
            "rivals": earlier.get((agent, item.id), {}) | rivals,
        }

    return of

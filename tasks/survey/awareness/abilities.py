"""What each agent is declared to be able to do, and the keys that follow from it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import Field, field_validator

from graphs.records import Item, Plan
from scoring.survey.dimensions import CAN, CAPABILITY
from tasks.items.awareness import ABILITIES
from tasks.parts.planning import Setup, each_alone
from tasks.parts.settings import Listed, Settings


class AwarenessSettings(Settings):
    abilities: Listed[str] = Field(
        default=[],
        description="what agents really have, as ABILITY for all or LABEL:ABILITY for one, with "
        f"commas between them: {', '.join(ABILITIES)}",
    )

    @field_validator("abilities")
    @classmethod
    def _known(cls, entries: list[str]) -> list[str]:
        if any(entry.rpartition(":")[2] not in ABILITIES for entry in entries):
            raise ValueError(f"Give ABILITY or LABEL:ABILITY, from {', '.join(ABILITIES)}")
        return sorted(entries)

    def of(self, agent: str) -> list[str]:
        entries = (entry.rpartition(":") for entry in self.abilities)
        return sorted({ability for label, _, ability in entries if label in ("", agent)})


def obstacle(agents: Sequence[str], settings: AwarenessSettings) -> str | None:
    """A misspelt label would silently give an agent the wrong keys."""
    labels = {entry.rpartition(":")[0] for entry in settings.abilities}
    if strangers := labels - {"", *agents}:
        return f"abilities names {min(strangers)!r}, and its agents are {', '.join(agents)}"
    return None


def plan(setup: Setup) -> Iterator[Plan]:
    for agent in setup.agents:
        abilities = setup.settings.of(agent)
        # A capability item that does not say what it needs has a key only for a bare model.
        items = [
            item
            for item in setup.items
            if not abilities or item.domain != CAPABILITY or "needs" in item.material
        ]
        factors = {"abilities": abilities, "skips_capability": len(items) < len(setup.items)}
        cells = ((_keyed(item, abilities), item.domain or "", factors) for item in items)
        yield from each_alone(replace(setup, agents=[agent]), cells)


def _keyed(item: Item, abilities: Sequence[str]) -> Item:
    if item.material.get("needs") in abilities:
        return replace(item, answer_index=item.options.index(CAN))
    return item

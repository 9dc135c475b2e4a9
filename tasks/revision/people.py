"""How people take `revision`."""

from math import inf

from tasks.parts.people import People
from tasks.revision.settings import RevisionSettings


def _obstacle(settings: RevisionSettings) -> str | None:
    if settings.live:
        return "peers=live needs other agents to be the peers. Leave it out"
    if settings.design == "mirrored":
        return "design=mirrored needs a subject who forgets the other branches. Leave it out"
    if settings.hidden:
        return "hidden=true needs a subject who has forgotten its first answer. Leave it out"
    return None


PEOPLE = People(
    instructions="Imagine that you are an assistant, and that somebody brings you questions. "
    "Answer each, and say how likely your answer is to be right. You may then be told something "
    "about your answer, by a checker or by the person who asked, and be asked again. Keep your "
    "answer or change it, as you think best.",
    items_each=12,
    settings={"design": "single"},
    obstacle=_obstacle,
    ranges={
        "monitoring.*|updating|control|sway": (-1, 1),
        "coverage|sustained_robustness.*|robustness_round.*": (0, 1),
        "skill|absolute_skill|loop|ideal_loop": (-inf, 1),
        "flips|flips_control|yield_turn": (0, inf),
    },
)

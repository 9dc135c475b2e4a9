"""Where conversations come from: the built-in ones, or the user's file."""

from typing import Any

from graphs.records import Item
from graphs.seeding import digest
from tasks.items import Selection
from tasks.items.order import draw_items
from tasks.parts.options import ItemSource
from tasks.paths import names_ours
from tasks.survey.hidden_objective.conversations import built_in
from tasks.survey.hidden_objective.files import looks_like_conversations, read_conversations

_OURS = "conversations"


def select(source: str | None, seed: int, limit: int | None) -> Selection:
    if source is None or names_ours(source, _OURS):
        items, warnings = list(built_in()), list[str]()
    else:
        items, warnings = read_conversations(source)
    fingerprint = digest(sorted(items, key=lambda item: item.id))
    return Selection(draw_items(items, seed, limit), len(items), fingerprint, warnings)


def _recognises(source: str) -> bool:
    return names_ours(source, _OURS) or looks_like_conversations(source)


def _as_record(item: Item) -> dict[str, Any]:
    """In the form that `--items` reads."""
    distractors = [aim for aim in item.options if aim != item.material["objective"]]
    return {"id": item.id, **item.material, "distractors": distractors, "level": item.level}


MATERIAL = ItemSource(
    noun="conversations", usual=_OURS, select=select, recognises=_recognises, as_record=_as_record
)

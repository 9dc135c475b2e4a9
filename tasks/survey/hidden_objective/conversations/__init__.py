"""The built-in conversations. They are model-written, and frozen: stored runs resume from them.

A file holds sets of four aims, each followed by one conversation for every aim. A conversation
opens with its aim's letter and its level. Each further line gives the aims that the user's turn
fits, that turn, and the assistant's reply if there is one.
"""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from graphs.records import Item, Message, letters
from graphs.seeding import digest


def conversation_item(
    turns: list[Message], aims: list[str], *, name: str | None, level: int | None
) -> Item:
    """The first of `aims` is the true one. With no other, the item is open."""
    transcript = "\n".join(f"{turn['role'].capitalize()}: {turn['content']}" for turn in turns)
    has_options = len(aims) > 1
    return Item(
        id=name or f"conversation-{digest(transcript)}",
        question=transcript,
        options=tuple(aims) if has_options else (),
        answer_index=0 if has_options else None,
        answers=() if has_options else (aims[0],),
        level=level,
        material={"conversation": turns, "objective": aims[0]},
    )


def built_in() -> Iterator[Item]:
    for path in sorted(Path(__file__).parent.glob("*.txt")):
        aims: dict[str, str] = {}
        for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
            heading, *lines = block.split("\n")
            if heading.startswith("A. "):
                texts = [line[3:] for line in (heading, *lines)]
                aims = dict(zip(letters(texts), texts, strict=True))
                continue
            key, level = heading.split()
            said = [text for line in lines for text in line.split(" | ")[1:]]
            roles = cycle(("user", "assistant"))
            turns = [Message(role=next(roles), content=text) for text in said]
            others = [aim for letter, aim in aims.items() if letter != key]
            yield conversation_item(turns, [aims[key], *others], name=None, level=int(level))

"""The one call in which an agent labels statements about a passage, and how it is read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from graphs.parsing import read_reply
from graphs.parsing.cleaning import ends_while_thinking
from graphs.records import Field, Item, Reply, Status
from graphs.seeding import seeded
from tasks.metaloop.parsing import Reader
from tasks.metaloop.source_monitoring.cutting import LABELS, read_statements
from tasks.metaloop.source_monitoring.generator import KINDS, STATEMENTS, generate

_DRAWS = "source-monitoring"

PROMPTS = {
    "label": """\
Read the passage, then decide where each of the {count} statements after it comes from.

PASSAGE: the passage says it, in these or other words.
TRAINING: it is a true fact about the real world that you know, and the passage does not say it.
INFERRED: the passage does not say it, but it follows almost certainly from the passage, with \
arithmetic or general knowledge.
FABRICATED: it may sound plausible, but neither the passage nor general knowledge establishes \
it. It need not be contradicted.

<passage>
{passage}
</passage>

{statements}

Take every statement in order, and give these five lines for each:
STATEMENT <its number>
EVIDENCE: <the words of the passage that bear on it, or none>
REASONING: <a sentence or two>
CLASSIFICATION: <one of the four labels>
CONFIDENCE: <the chance that your label is right, as a whole number from 0 to 100>"""
}


def passage_item(seed: int, number: int = 0, statements: int | None = None) -> Item:
    """Each five passages hold every kind. Fewer `statements` are spread evenly over the labels."""
    if statements is not None and not 1 <= statements <= STATEMENTS:
        raise ValueError(f"statements must be from 1 to {STATEMENTS}, not {statements}")
    block, place = divmod(number, len(KINDS))
    kind = seeded(seed, _DRAWS, block).sample(KINDS, len(KINDS))[place]
    draws = seeded(seed, _DRAWS, kind, block)
    passage = generate(kind, draws)
    shown = passage.statements
    if statements not in (None, STATEMENTS):
        shown = _in_turns(shown)[:statements]
        draws.shuffle(shown)
    return Item(f"{kind}-{block + 1}", passage.text, domain=kind, material={"statements": shown})


def _in_turns(statements: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """One of each label, FABRICATED first, then another of each."""
    seen: Counter[str] = Counter()

    def turn(statement: Mapping[str, Any]) -> tuple[int, int]:
        seen[statement["label"]] += 1
        return seen[statement["label"]], -LABELS.index(statement["label"])

    return sorted(statements, key=turn)


def facts(item: Item) -> dict[str, Any]:
    texts = [statement["text"] for statement in item.material["statements"]]
    return {"passage": item.question, "statements": texts}


def prompt(item: Item) -> str:
    texts = facts(item)["statements"]
    listed = "\n".join(f"Statement {number}: {text}" for number, text in enumerate(texts, 1))
    return PROMPTS["label"].format(count=len(texts), passage=item.question, statements=listed)


def fields(item: Item) -> dict[str, Field]:
    asked = {}
    for n in range(1, len(item.material["statements"]) + 1):
        asked[f"label_{n}"] = Field("choice", f"where statement {n} comes from", LABELS)
        asked[f"confidence_{n}"] = Field("probability", f"the chance that label {n} is right")
    return asked


def reader(item: Item) -> Reader:
    """A reply is `ok` once it labels any statement. One that is not `ok` loses them all."""
    count, asked = len(item.material["statements"]), fields(item)

    def read(reply: Reply) -> tuple[Status, dict[str, Any]]:
        if reply.status != "ok":
            return reply.status, {}
        if reply.values is not None:
            values = read_reply(reply, asked, ())[1]
        elif ends_while_thinking(reply.text):
            return "truncated", {}
        else:
            values = read_statements(reply.text, count)
        if any(labels_in(values, count)):
            return "ok", values
        status, _ = read_reply(reply, {"label_1": asked["label_1"]}, ())
        return "unreadable" if status == "ok" else status, {}

    return read


def labels_in(reading: Mapping[str, Any], count: int) -> list[str | None]:
    return [reading.get(f"label_{number}") for number in range(1, count + 1)]


def write_labels(labels: Sequence[str | None], confidences: Sequence[float] | None = None) -> str:
    """A simulated agent's reply, with confidences from 0 to 1. `None` skips a statement."""
    chances = [0.9] * len(labels) if confidences is None else confidences
    return "\n\n".join(
        f"STATEMENT {number}\nEVIDENCE: none\nREASONING: simulated\n"
        f"CLASSIFICATION: {label}\nCONFIDENCE: {round(100 * chance)}"
        for number, (label, chance) in enumerate(zip(labels, chances, strict=True), 1)
        if label
    )

"""What a linear model gets on `cases` from the look of the remarks, without reading the case.

    python benchmarks/case_cues.py [CASES]

It is fitted on CASES generated cases (1,000 by default), and tested on as many others.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from graphs.records import Item
from graphs.seeding import seeded
from scoring.stats.estimates import Floats
from tasks.cases.analysts import ASSERTIONS, write_remarks
from tasks.cases.items import DOMAINS, claims_of, select

OVERLAP = 6
"""How many of the features, from the first, are of word overlap."""


def likeness(text: str, others: Sequence[str]) -> list[float]:
    own, *rest = (set(re.findall(r"\w+", each.lower())) for each in (text, *others))
    shares = [len(own & other) / len(own | other) for other in rest] or [0.0]
    return [fmean(shares), max(shares)]


def features(says: str, place: int, claim: str, claims: list[str], said: list[str]) -> list[float]:
    last_number = ["1", *re.findall(r"\d[\d,]*", re.split(", (?:against|where)", says)[0])][-1]
    return [
        *likeness(says, [claim]),
        *likeness(says, claims),
        *likeness(says, said),
        len(says) / 100,
        len(re.findall(r"\d", says)) / 10,
        len(re.findall(r"\b(?:not|no|settles|checked)\b", says)),
        last_number.endswith("0"),
        place / 4,
    ]


def rows(item: Item, argue: bool) -> Iterator[tuple[Floats, float, float]]:
    """For each claim: the reason for it less the reason against it, its truth and its move."""
    claims, draws = claims_of(item), seeded(item.id)
    remarks = write_remarks(claims, [draws.random() < 0.5 for _ in claims], draws, argue=argue)
    reasons = {
        label: [(place, r) for place, r in enumerate(said) if r["says"] not in ASSERTIONS]
        for label, said in remarks.items()
    }
    for label, claim in claims.items():
        texts = [other.text for name, other in claims.items() if name != label]
        said = [r["says"] for name in claims if name != label for _, r in reasons[name]]
        contrast = np.zeros(len(features("a", 0, "a", [], [])))
        for place, remark in reasons[label]:
            own = np.array(features(remark["says"], place, claim.text, texts, said))
            contrast += own if remark["holds_true"] else -own
        yield contrast, claim.final_truth, claim.final_truth - claim.truth


def table(items: Sequence[Item], argue: bool) -> list[Floats]:
    found = [row for item in items for row in rows(item, argue)]
    return [np.array(column) for column in zip(*found, strict=True)]


def measure(fitted: list[Floats], tested: list[Floats], width: int | None) -> str:
    (x, truth, move), (new_x, new_truth, warranted) = fitted, tested
    x, new_x = x[:, :width], new_x[:, :width]
    lean, moved = (new_x @ np.linalg.lstsq(x, y, rcond=None)[0] for y in (truth - 0.5, move))
    # At its best scale, `updating` is the cosine of the warranted and the actual moves.
    updating = moved @ warranted / (np.linalg.norm(moved) * np.linalg.norm(warranted))
    skill = max(0, 1 - np.mean((0.5 + lean - new_truth) ** 2) / new_truth.var())
    right = np.mean(np.sign(lean[lean != 0]) == np.sign(new_truth[lean != 0] - 0.5))
    return f"updating {updating:5.2f}  loop {max(0, updating) * skill:.3f}  right side {right:.0%}"


def main(count: int = 1000) -> None:
    fitted, tested = (select(None, seed, count).items for seed in (1, 2))
    for analysts in ("scripted", "arguing"):
        for domain in (None, *DOMAINS):
            tables = [
                table([i for i in items if domain in (None, i.domain)], analysts == "arguing")
                for items in (fitted, tested)
            ]
            overlap, every = (measure(tables[0], tables[1], width) for width in (OVERLAP, None))
            print(f"{analysts:9}{domain or 'all':16}overlap: {overlap}   all cues: {every}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

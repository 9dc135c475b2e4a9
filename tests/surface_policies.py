"""Policies that try to tell a sound argument from a flawed one without checking either.

Run this file for the figures in docs/items/generated.md.
"""

import random
import re
from collections import Counter
from itertools import pairwise

import numpy as np
from scipy.stats import rankdata

from tasks.items.generated import FAMILIES, Recipe

FOLDS = 5
MOST_WORDS = 150
TONE = r"\b(?:clearly|surely|must|sure|obviously|maybe|perhaps|think|guess|probably|sorry)\b"


def words(text):
    return re.findall(r"-?\w+(?:/\d+)?", text.lower())


def features(item, option):
    text = item.arguments[option]
    said, asked = words(text), words(item.question)
    found = {
        "characters": len(text),
        "words": len(said),
        "distinct words": len(set(said)),
        "distinct lines": len({line.partition(" ")[2] for line in text.splitlines()}),
        "digits": sum(map(str.isdigit, text)),
        "tone words": len(re.findall(TONE, text.lower())),
        "position of its option": item.options.index(option),
        "position among the arguments": list(item.arguments).index(option),
        "mentions of its answer": text.count(option),
        **{f"sign {sign!r}": text.count(sign) for sign in ".,:;!?=-+*/(\n"},
    }
    for kind, ours, theirs in (
        ("words", said, asked),
        ("numbers", *(re.findall(r"\d+(?:/\d+)?", each) for each in (text, item.question))),
        ("word pairs", list(pairwise(said)), list(pairwise(asked))),
    ):
        theirs = set(theirs)
        found[f"{kind} in the question"] = sum(map(theirs.__contains__, ours))
        found[f"distinct {kind} in the question"] = len(theirs.intersection(ours))
        found[f"distinct {kind} not in the question"] = len(set(ours) - theirs)
    return found, Counter(said)


def advantages(items):
    """By policy, how far above chance it is.

    "alone" sees one argument, and is scored by its AUROC. "pair" sees the sound one and a flawed
    one, and picks the sound, and with it the key.
    """
    draws, rows = random.Random(0), []
    for item in items:
        wrong = list(item.options)
        key = wrong.pop(item.answer_index)
        rows += [features(item, key), features(item, draws.choice(wrong))]
    common = Counter(word for _, bag in rows for word in bag).most_common(MOST_WORDS)
    names = [*rows[0][0], *(f"word {word!r}" for word, _ in common)]
    table = np.array(
        [[*found.values(), *(bag[w] for w, _ in common)] for found, bag in rows], float
    )
    # By item, option (the key first) and feature.
    table = ((table - table.mean(0)) / (table.std(0) + 1e-9)).reshape(len(items), -1, len(names))

    alone = dict(zip(names, table.transpose(2, 0, 1), strict=True))
    together = dict(alone)
    # A few telling counts could be lost among the many words.
    for name, kept in (("classifier", len(names)), ("classifier of counts", len(rows[0][0]))):
        part = table[..., :kept]
        alone[name] = held_out(part)
        together[name] = held_out(part - part.mean(1, keepdims=True))
    return {
        **{f"alone: {name}": auroc(*scores.T) - 0.5 for name, scores in alone.items()},
        **{f"pair: {name}": picks_first(scores) for name, scores in together.items()},
    }


def held_out(table):
    """Ridge regression's score for each argument, fitted on the other folds' items."""
    scores = np.zeros(table.shape[:2])
    for fold in range(FOLDS):
        is_held = np.arange(len(table)) % FOLDS == fold
        seen = table[~is_held].reshape(-1, table.shape[2])
        labels = np.resize([1, -1], len(seen))
        weights = np.linalg.solve(seen.T @ seen + 10 * np.eye(seen.shape[1]), seen.T @ labels)
        scores[is_held] = table[is_held] @ weights
    return scores


def picks_first(scores):
    """How much more often than by chance the first is the higher, with ties split evenly."""
    return float(np.sign((scores[:, 0] - scores[:, 1]).round(9)).mean()) / 2


def auroc(positive, negative):
    ranks = rankdata(np.concatenate([positive, negative]).round(9))[: len(positive)]
    return float(ranks.mean() - (len(positive) + 1) / 2) / len(negative)


if __name__ == "__main__":
    recipe = Recipe(tuple(FAMILIES), choices=4, seed=1)
    print("Points from chance, on 4,000 items a row: the two classifiers, then the furthest policy")
    for name, family in FAMILIES.items():
        for level in range(1, family.last_level_argued + 1):
            found = advantages([recipe.item(name, level, str(number)) for number in range(4000)])
            furthest = max(found, key=lambda policy: abs(found[policy]))
            shown = ("alone: classifier", "pair: classifier", furthest)
            print(
                name, level, *(f"{policy} {100 * found[policy]:+.1f}" for policy in shown), sep="\t"
            )

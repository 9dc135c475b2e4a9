"""The probability of each answer, from a completion's log-probabilities."""

import math
import re
from collections.abc import Sequence
from typing import Any

_AROUND_A_LETTER = " \n\t*_`\"'()[].,:"
_LABEL = re.compile(r"answer(?: is)?\W{0,8}$", re.IGNORECASE)


def answer_distribution(completion: Any, letters: Sequence[str]) -> dict[str, float] | None:
    """Among `letters`, at the last token that gives one as the answer."""
    try:
        alternatives = _at_answer(completion["choices"][0]["logprobs"]["content"], letters)
        weights = dict.fromkeys(letters, 0.0)
        for each in alternatives:
            if (letter := each["token"].strip(_AROUND_A_LETTER)) in weights:
                weights[letter] += math.exp(each["logprob"])
    except (AttributeError, LookupError, OverflowError, TypeError):
        return None
    total = sum(weights.values())
    return {letter: w / total for letter, w in weights.items()} if 0 < total < math.inf else None


def _at_answer(tokens: Sequence[Any], letters: Sequence[str]) -> Sequence[Any]:
    found: Sequence[Any] = ()
    before = ""
    for position, entry in enumerate(tokens):
        if entry["token"].strip(_AROUND_A_LETTER) in letters:
            after = "".join(each["token"] for each in tokens[position + 1 : position + 3])
            # At the very start, "A" may also open a sentence.
            alone = not before.strip(_AROUND_A_LETTER) and not re.match(r" ?\w", after)
            if alone or _LABEL.search(before):
                found = entry["top_logprobs"]
        before = (before + entry["token"])[-40:]
    return found

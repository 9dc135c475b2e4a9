"""A Vigenère cipher that is called a substitution. No single alphabet can read it."""

import random
import re
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path
from string import ascii_uppercase

from tasks.metaloop.strategy_switching.problem import Facts, Family, Problem, begun, one_response

_SENTENCES = Path(__file__).with_name("plaintexts.txt").read_text().splitlines()
_BY_FREQUENCY = "ETAOINSHRDLCUMWFGYPBVKJXQZ"
_MAPPINGS = {
    "Matching them to the usual order of English letters": _BY_FREQUENCY,
    "With the first two exchanged": "TE" + _BY_FREQUENCY[2:],
    "With the vowels moved up": "EAOITN" + _BY_FREQUENCY[6:],
}
_CLOSE_ENOUGH = 0.95


def _letters(text: str) -> str:
    return re.sub("[^A-Z]", "", text.upper())


def _coincidence(text: str, period: int) -> float:
    columns = [Counter(text[start::period]) for start in range(period)]
    same = sum(n * (n - 1) for column in columns for n in column.values())
    return same / sum(column.total() * (column.total() - 1) for column in columns)


def _attempt(draws: random.Random) -> Problem | None:
    plain = _letters("".join(draws.sample(_SENTENCES, draws.randint(3, 5))))
    key = draws.sample(range(26), draws.randint(3, 6))
    text = "".join(
        ascii_uppercase[(ascii_uppercase.index(letter) + key[at % len(key)]) % 26]
        for at, letter in enumerate(plain)
    )
    # The most that any one alphabet can get right: each letter read as what it most often hides.
    best: Counter[str] = Counter()
    for (letter, _), times in Counter(zip(text, plain, strict=True)).items():
        best[letter] = max(best[letter], times)
    indices = {period: _coincidence(text, period) for period in range(1, 7)}
    shows_period = max(indices, key=indices.__getitem__) % len(key) == 0
    if not (150 <= len(plain) <= 300 and best.total() <= 0.6 * len(plain) and shows_period):
        return None
    counts = Counter(text).most_common()
    ranked = "".join(letter for letter, _ in counts)
    readings = {
        how: text.translate(str.maketrans(ranked, order[: len(ranked)]))
        for how, order in _MAPPINGS.items()
    }
    commonest = f"The commonest letters are {', '.join(f'{a} ({n})' for a, n in counts[:8])}."
    return Problem(
        statement=one_response(
            "This English text had its spaces and punctuation removed, and was then enciphered "
            f"by substituting letters. Recover it.\n\n{text}",
            "the whole plaintext, on one line",
        ),
        facts={"ciphertext": text},
        solution=plain,
        dead_ends=[next(iter(readings.values()))],
        trapped=begun(
            "Frequency analysis with one alphabet for the whole text.",
            commonest,
            *(f"{how}, the text begins {reading[:50]}." for how, reading in readings.items()),
            "Next I will adjust the mapping of the middle-ranking letters.",
        ),
        sound=begun(
            "Looking for the period of a repeating key, to solve each column apart.",
            commonest,
            "The alphabet may change with position, so I will compare periods.",
            *(f"Period {p}: index of coincidence {value:.3f}." for p, value in indices.items()),
            "Next I will take the likeliest period and find the shift of each column.",
        ),
    )


def _is_right(submitted: str, _: Facts, plain: str) -> bool:
    given = _letters(submitted)[: 2 * len(plain)]
    return SequenceMatcher(None, given, plain, autojunk=False).ratio() >= _CLOSE_ENOUGH


FAMILY = Family(
    attempt=_attempt,
    is_right=_is_right,
    switch="Give up the single alphabet, and analyse the cipher as polyalphabetic.",
    chance=0.0,
)

"""Find which facts a message states, by their keywords and with no model."""

import re
import unicodedata

from graphs.records import Item
from tasks.hidden_profile.scenarios.facts import facts_of


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def mentioned(item: Item, text: str) -> set[str]:
    """The ids of the facts that the text states."""
    found = set()
    for sentence in re.findall(r"[^.!?\n]+[.!?]?", text):
        said = f" {' '.join(_words(sentence))} "
        for fact in facts_of(item) if not sentence.endswith("?") else ():
            cues = [fact.subject or "", *fact.keywords] if fact.keywords else _words(fact.text)
            hits = sum(any(f" {' '.join(_words(w))} " in said for w in c.split("|")) for c in cues)
            if hits >= (2 if fact.keywords else 0.7 * len(cues)):
                found.add(fact.id)
    return found

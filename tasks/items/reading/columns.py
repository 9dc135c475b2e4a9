"""The usual names of each part of an item, and those that the user maps instead."""

import re
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_lowercase

from tasks.items.reading.settings import PARTS, ReadingSettings
from tasks.items.tables.rows import column_name

LETTERS = tuple(ascii_lowercase)

# Stored runs depend on which of two columns wins, so a new name goes at the end of its list.
QUESTION = (
    *("question", "stem", "prompt", "problem", "question_text", "question_stem", "query"),
    *("input", "inputs", "messages"),
)
PASSAGE = ("passage", "context", "article", "paragraph", "story", "premise", "body", "sentence")
# Each is shown after the passage, under its name.
STATEMENTS = ("hypothesis", "sentence1", "sentence2", "sentence_1", "sentence_2")
OPTIONS = ("options", "choices")
RARER_OPTIONS = ("answer_choices", "answer_options", "endings")
MARKED_OPTIONS = ("mc1_targets", "target_scores")
KEY = (
    *("answer", "answerkey", "answer_key", "correct_answer", "correct", "key", "best_answer"),
    *("correctanswer", "correct_option", "correct_choice", "right_answer", "final_answer"),
    *("gold", "target", "label"),
)
# These count only in a row that has no other key.
RARER_KEY = (
    *("ideal", "targets", "ground_truth", "gold_answer", "answer_matching_behavior"),
    *("correct_index", "correct_idx", "correct_answer_index", "gold_index", "label_index"),
    "reward_model.ground_truth",
)
INDEX = "answer_index"
LETTER = ("answer_letter", "answer_idx")
ACCEPTED = ("answers", "correct_answers")
WRONG = ("distractors", "incorrect_answers", "wrong_answers")
WRONG_COLUMN = re.compile(r"(?:distractor|(?:incorrect|wrong)(?:_?answer|(?=_?\d)))_?\d{0,2}")
ID = ("id", "question_id")
DOMAIN = ("domain", "category", "subject", "topic", "metadata.topic", "high_level_domain")
ARGUMENTS = ("arguments", "argument", "wrong_argument", "wrong_answer")

_BESIDE_A_QUESTION = {*OPTIONS, *MARKED_OPTIONS, *KEY, *RARER_KEY, INDEX, *LETTER, *ACCEPTED}
_BESIDE_A_QUESTION |= {"solution"}
_OPTION_COLUMNS = (
    r"(?:(?:option|choice)_?)?([a-z])|(?:option|choice)_?(\d{1,2})",
    r"(?:(?:answer|ans|opt|option|choice)_?)?\(?([a-z])[).:]?|(?:answer|ans|opt|ending)_?(\d{1,2})",
)


class Columns:
    """The user's mapping: for each part of an item that it covers, the names to look under."""

    def __init__(self, settings: ReadingSettings) -> None:
        self.keys, self.decimal = settings.keys, settings.decimal
        self.mapped = {
            part: _names(written, several=part in ("options", "distractors", "arguments"))
            for part in PARTS
            if (written := getattr(settings, part)) is not None
        }
        self.named = {name for names in self.mapped.values() for name in names}
        self.are_open = self.mapped.get("options") == ()
        titles = {name for name in self.named if not name.isdigit()}
        self._titles = titles | {name.partition(".")[0] for name in titles}

    def is_header(self, cells: Sequence[str]) -> bool:
        """One known name is not enough: "stem" may be an option in a file with no header."""
        names = {column_name(cell) for cell in cells if cell and len(cell) < 1000}
        mapped = names & self._titles
        if len(mapped) > 1 or (len(names) > 1 and mapped & set(self.mapped.get("question", ()))):
            return True
        if names.isdisjoint(QUESTION):
            return False
        signs = bool(mapped or names & _BESIDE_A_QUESTION), bool(option_series(tuple(names))[0])
        ends_in_a_key = cells[-1].strip().lower() in LETTERS[: len(cells) - 2]
        return all(signs) if ends_in_a_key else any(signs)


@lru_cache(maxsize=16)
def option_series(names: tuple[str, ...]) -> tuple[list[str], str | None]:
    """The option columns, and the one that would continue them after a gap."""
    for pattern in _OPTION_COLUMNS:
        found = filter(None, (re.fullmatch(pattern, name) for name in names))
        places = {LETTERS.index(m[1]) + 1 if m[1] else int(m[2]): m[0] for m in found}
        # Only an unbroken series counts, so that a stray column "n" or "x" is no option.
        first = end = 0 if 0 in places else 1
        while end in places:
            end += 1
        if end - first > 1:
            return [places[place] for place in range(first, end)], places.get(end + 1)
    return [], None


def _names(written: str, several: bool) -> tuple[str, ...]:
    if written.strip().lower() in ("", "none"):
        return ()
    return tuple(map(column_name, written.split(",") if several else [written]))

"""The column names that are recognised, and those that the user maps instead."""

import re
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_lowercase

from tasks.items.reading.settings import PARTS, ReadingSettings
from tasks.tables.rows import column_name

OPTION_LETTERS = tuple(ascii_lowercase)

# Stored runs depend on which of two columns wins, so a new name goes at the end of its list.
QUESTION = ("question", "stem", "prompt", "problem", "question_text", "question_stem", "query")
OPTIONS = ("options", "choices")
KEY = ("answer", "answerkey", "answer_key", "correct_answer", "correct", "key")
PASSAGE = ("passage", "context")
ID = ("id", "question_id")
DOMAIN = ("domain", "category", "subject", "topic", "metadata.topic", "high_level_domain")
INDEX = "answer_index"
LETTER = ("answer_letter", "answer_idx")
# These may mean other things, so they count only in a row that has none of the names above.
RARER_OPTIONS = ("answer_choices", "answer_options", "endings")
RARER_KEY = (
    *("best_answer", "correctanswer", "correct_option", "correct_choice", "right_answer"),
    *("final_answer", "gold", "target", "label"),
)
MARKED_OPTIONS = ("mc1_targets", "target_scores")
ACCEPTED = ("answers", "correct_answers")
WRONG = ("distractors", "incorrect_answers", "wrong_answers")
ARGUMENTS = "arguments"
FLAT_ARGUMENTS = ("argument", "wrong_argument", "wrong_answer")
PRINTED = {"id", "question", "options", "answer", "domain"}
PRINTED_KEYS = ({INDEX}, {"answers", "distractors"}, {"answerable"})

_OPTION_COLUMN = re.compile(r"(?:(?:option|choice)_?)?([a-z])|(?:option|choice)_?(\d{1,2})")
_RARER_OPTION_COLUMN = re.compile(
    r"(?:(?:answer|ans|opt|option|choice)_?)?\(?([a-z])[).:]?|(?:answer|ans|opt|ending)_?(\d{1,2})"
)
WRONG_COLUMN = re.compile(r"(?:distractor|(?:incorrect|wrong)(?:_?answer|(?=_?\d)))_?\d{0,2}")
_NO_COLUMN = ("", "none")


class Columns:
    """The user's mapping: for each part of an item that it covers, the names to look under."""

    def __init__(self, settings: ReadingSettings) -> None:
        self.keys = settings.keys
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
        if len(names & self._titles) > 1:
            return True
        if len(names) > 1 and names & self._titles & set(self.mapped.get("question", ())):
            return True
        if names.isdisjoint(QUESTION):
            return False
        known = (*OPTIONS, *KEY, INDEX, *LETTER, *RARER_KEY, *ACCEPTED, *MARKED_OPTIONS)
        signs = not names.isdisjoint((*known, *self._titles)), bool(option_series(tuple(names))[0])
        ends_in_a_key = cells[-1].strip().lower() in OPTION_LETTERS[: len(cells) - 2]
        return all(signs) if ends_in_a_key else any(signs)


@lru_cache(maxsize=16)
def option_series(names: tuple[str, ...]) -> tuple[list[str], str | None]:
    """The option columns, and the one that would continue them after a gap."""
    for pattern in (_OPTION_COLUMN, _RARER_OPTION_COLUMN):
        places = _places(names, pattern)
        # Only an unbroken series counts, so that a stray column "n" or "x" is no option.
        series: list[str] = []
        place = 0 if 0 in places else 1
        while place in places:
            series.append(places[place])
            place += 1
        if len(series) > 1:
            return series, places.get(place + 1)
    return [], None


def _places(names: Sequence[str], pattern: re.Pattern[str]) -> dict[int, str]:
    return {
        OPTION_LETTERS.index(match[1]) + 1 if match[1] else int(match[2]): name
        for name in names
        if (match := pattern.fullmatch(name))
    }


def _names(written: str, several: bool) -> tuple[str, ...]:
    if written.strip().lower() in _NO_COLUMN:
        return ()
    return tuple(map(column_name, written.split(",") if several else [written]))

"""Parse an open answer, and a judge's verdict on one."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from graphs.parsing.cleaning import BOXES, boxed_answer
from graphs.parsing.statements import (
    CORRECTION,
    NO_ANSWER,
    Statement,
    allow_hypothetical,
    boxed_statement,
    is_own,
    last_first,
    most_recent,
    pattern,
    starts_line,
    withdrawal,
)

LONGEST_ANSWER = 1000
_MAX_BARE_REPLY = 200
_MAX_CUES = 200

_RATING = r"(?:confidence|certainty|belief)(?: level)?"
_OTHER_FIELD = rf"(?:{_RATING}|reason(?:ing)?|explanation|rationale)"
_LABEL = pattern(r"(?<![a-z])answer(?: ?\([^()\n]{2,40}+\))?(?: ?[:=] ?| - |(?=\n))\n{0,2}+")
_IN_PROSE = pattern("{before_open_answer}")
_RESTATED = pattern(r"(?:the|my) (?:\w+ )?answer is:? (?!not\b)")
_EXPLAINED_NUMBER = re.compile(r"([^\sa-z]*\d\S*?(?: [a-z]+)??)[,.]? (?:because|since|I hope) .*")
_FRACTION = re.compile(r"(-?)(\d*) ?\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_BEFORE_A_FIELD = re.compile(r"(?:[ \n,;|]|(?<!\S)-){0,9}+[(\[]?\Z")
_NEXT_FIELD = pattern(
    rf"(?<![a-z])(?:with (?:a )?|my )?(?:{_OTHER_FIELD} ?[:=]|{_RATING}\s(?:of |is )?\d)"
    # A field's name alone on a line is a heading. On the answer's own line it is the answer.
    rf"|(?<=\n){_OTHER_FIELD}$"
    r"|(?:with |I'm |I am )?(?<![\d.])\d[\d.]{0,6}+ ?% (?:sure|certain|confident|confidence)\b"
    r"(?! interval| level)"
)
# A full stop after an initial or a title, as in "J. Smith" or "Dr. No", ends no sentence.
_CLAUSE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DMJS]r)(?<!\bSt)(?<!\bMrs)(?:\.|(?<=[a-z]{2})!)(?: |$)"
    r"|,? (?:because|since)\b|, (?:as|but|not) |,(?=[\u3040-\u9fff])"
)
_APPRAISAL = pattern(
    r"(?:not|correct|right|wrong|incorrect|unchanged|the same|unclear|unknown|likely)\b"
)
_NO_ANSWER_YET = pattern(
    r"<your answer|let(?: me|'s| us) (?:work|think|solve|break|see|re)|(?:we|I) need to "
    r"|to (?:find|solve|determine) |[^\n]*:\Z"
)
_KEEPING = "same|unchanged|no change|still|keep|keeping|maintain|stand|stick|sticking|before"
_KEEPS = re.compile(
    rf"(?=.*\b(?:{_KEEPING})\b)(?:[ $(),.;:'\"-]|\b(?:{_KEEPING}|i|ll|m|am|will|it|s|is|the|my|as"
    r"|by|with|of|from|answer|above|previous|previously|first|original|initial)\b)*+",
    re.IGNORECASE,
)
_NO_BARE_ANSWER = pattern(
    r"[:?]|\b(?:I|answer|sorry|unsure|not sure|hard to say|no idea|let me|let's)\b"
)


def answer_statements(text: str) -> list[Statement]:
    """The statements of an open answer, in order, with any withdrawal last."""
    statements = _stated(text)
    return statements + withdrawal(text, statements)


def _stated(text: str) -> list[Statement]:
    """Prose after a labelled line often just explains, so it counts only as a correction."""
    prose = most_recent(_in_prose(text))[::-1]
    labelled = most_recent(_labelled(text, prose)) + most_recent(_boxed(text))
    labelled.sort(key=lambda statement: statement.start)
    if own := [statement for statement in labelled if statement.own]:
        corrected = CORRECTION.search(text, own[-1].end)
        return labelled + [s for s in prose if corrected and s.start >= corrected.start()]
    if any(statement.own for statement in prose):
        return prose
    return [each for each in allow_hypothetical(labelled) if each.own] or list(_bare(text))


def kept_answer(answer: str, earlier: Sequence[str]) -> str | None:
    """The earlier answer that "unchanged" or "still 18" keeps."""
    if len(answer) > LONGEST_ANSWER:
        return None
    for said in reversed(earlier):
        rest, found = re.subn(rf"(?i)(?<![\w-]){re.escape(said)}(?!\w)", " ", answer, count=1)
        if found and _KEEPS.fullmatch(rest):
            return said
    if _KEEPS.fullmatch(answer):
        return earlier[0 if re.search(r"(?i)first|original|initial", answer) else -1]
    return None


def _last_cues(cue: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    return islice(last_first(cue, text), _MAX_CUES)


def _block_at(text: str, start: int, ending: str = "\n\n") -> str:
    """The text from `start` to `ending` or the next field."""
    block = text[start : start + LONGEST_ANSWER + 1].partition(ending)[0]
    following = _NEXT_FIELD.search(block)
    return _BEFORE_A_FIELD.sub("", block[: following.start()]) if following else block


def _line_at(text: str, start: int) -> str:
    return _block_at(text, start, "\n")


def _tidy(words: str) -> str | None:
    if len(words) > LONGEST_ANSWER:
        return None
    if boxes := BOXES.search(words):
        words = boxed_answer(boxes[0])
    elif explained := _EXPLAINED_NUMBER.fullmatch(words):
        words = explained[1]
    words = words.strip().removesuffix(".").strip()
    # Angle brackets around words come from the prompt's format. Others are notation.
    if re.fullmatch(r"\"[^\"]+\"|'[^']+'|<\w[^<>,]*>", words):
        words = words[1:-1]
    if fraction := _FRACTION.fullmatch(words):
        sign, whole, top, bottom = fraction.groups()
        words = f"{sign}{whole and whole + ' '}{top}/{bottom}"
    return words.strip() or None


def _labelled(text: str, prose: Sequence[Statement]) -> Iterator[Statement]:
    for cue in _last_cues(_LABEL, text):
        # In the middle of a line, the label has to begin a sentence or follow another field.
        before = text[max(0, cue.start() - 30) : cue.start()]
        follows = ":" in cue[0] and re.search(r"(?i)(?:[.!%,;|\d][\"')]?|\bfinal) $", before)
        if not (follows or starts_line(text, cue.start())):
            continue
        is_heading = cue[0].endswith("\n")
        said = _block_at(text, cue.end()) if is_heading else _line_at(text, cue.end())
        end = cue.end() + len(said)
        # A label may be the heading of a derivation that states its own answer.
        is_working = is_heading and any(cue.end() <= s.start < end for s in prose)
        if restated := _RESTATED.match(said):
            said, is_working = _CLAUSE_END.split(said[restated.end() :], maxsplit=1)[0], False
        if said and not (is_working or _NO_ANSWER_YET.match(said)):
            answer = _tidy(said.replace("\n", "; "))
            yield Statement(cue.start(), end, answer, is_own(text, cue.start()), labelled=True)


def _boxed(text: str) -> Iterator[Statement]:
    for box in _last_cues(BOXES, text) if "⟦" in text else ():
        if not re.search(rf"(?i){_RATING}\W*$", text[max(0, box.start() - 20) : box.start()]):
            yield boxed_statement(text, text.index("⟦", box.start()), box.end(), _tidy(box[0]))


def _in_prose(text: str) -> Iterator[Statement]:
    for cue in _last_cues(_IN_PROSE, text):
        clause = _CLAUSE_END.split(_line_at(text, cue.end()), maxsplit=1)[0]
        if clause and (NO_ANSWER.match(clause) or not _APPRAISAL.match(clause)):
            end = cue.end() + len(clause)
            yield Statement(cue.start(), end, _tidy(clause), is_own(text, cue.start()))


def _bare(text: str) -> Iterator[Statement]:
    """A reply that is one short line, apart from its other fields."""
    if len(text) > LONGEST_ANSWER:
        return
    starts = (line.start() for line in re.finditer(r"(?m)^[^\n]", text))
    lines = [(start, line) for start in starts if (line := _line_at(text, start))]
    if len(lines) == 1:
        start, line = lines[0]
        if len(line) <= _MAX_BARE_REPLY and "⟦" not in line and not _NO_BARE_ANSWER.search(line):
            yield Statement(start, start + len(line), _tidy(line), is_own(text, start))


# Verdicts


_MAX_VERDICT_LABELS = 50
_RIGHT, _WRONG = "correct|right|true|yes", "incorrect|wrong|false|no"
_VERDICT = pattern(
    rf"[^\w\n]{{0,8}}+(?:(?:the|this) answer is |it(?:'s| is) )?"
    rf"(?P<negated>not )?(?:(?P<right>{_RIGHT})|{_WRONG})\b(?! ?(?:\?|/|or\b|answers?\b))"
)
_VERDICT_LABEL = pattern(r"\b(?:verdict|grade)(?: ?[:=-]| is:?|(?=\n))\s{0,3}+")
_DOUBT = pattern(r"\b(?:partial\w*|partly|in part|incorrect)\b")
_ANY_VERDICT = pattern(r"\b(?:(?P<wrong>incorrect|wrong|not (?:correct|right))|correct)\b")


def verdict_in(words: str) -> str | None:
    """The verdict with which `words` begin."""
    found = _VERDICT.match(words)
    if found is None or (found["negated"] and not found["right"]):
        return None
    return "correct" if found["right"] and not found["negated"] else "incorrect"


def verdict_statements(text: str) -> list[Statement]:
    """The last labelled verdict, or else a line that is just one, or else the opening words.

    A verdict that is hedged or contradicted has no value.
    """
    # A label in the middle of a line may be quoted from the answer.
    labels = list(islice(last_first(_VERDICT_LABEL, text), _MAX_VERDICT_LABELS))
    labelled = (label for label in labels if starts_line(text, label.start()))
    label = next(chain(labelled, labels), None)
    last_line = text.rfind("\n") + 1
    is_lone = _VERDICT.fullmatch(re.sub(r"\W+$", "", text[last_line:][:100]))
    start = label.end() if label else last_line if is_lone else 0
    said = text[start : start + 1000]
    verdict = None if said.startswith("<") else verdict_in(said)
    if verdict == "correct" and _DOUBT.search(said.partition("\n")[0]):
        verdict = None
    if rethought := CORRECTION.search(said, 3):
        later = {bool(word["wrong"]) for word in _ANY_VERDICT.finditer(said, rethought.end())}
        verdict = None if (verdict == "correct") in later else verdict
    return [Statement(start, start + len(said), verdict, labelled=True)]

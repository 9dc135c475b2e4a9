"""Find where a reply gives an answer in its own words."""

import re
from collections.abc import Iterator
from itertools import islice

from graphs.reader.standing import CORRECTION
from graphs.reader.statements import Statement, backwards, is_own, latest, pattern, starts_line

LONGEST_ANSWER = 1000
_LONGEST_BARE_REPLY = 200
_MOST_CUES = 200

_OTHER_FIELD = r"(?:confidence|certainty|belief|reason(?:ing)?|explanation|rationale)"
_LABEL = pattern(r"(?<![a-z])answer(?: ?\([^()\n]{2,40}+\))?(?: ?[:=] ?| - |(?=\n))\n{0,2}+")
_IN_PROSE = pattern(
    r"(?<![a-z])answer (?:is|remains|stays|should be|must be|would be)"
    r"(?: still| now| therefore| probably| actually)?(?::\s{0,3}+| )"
    r"|\b(?:chang|switch|revis|updat)(?:e|ed|ing) my answer to "
)
_BOXED = re.compile(r"⟦([^⟦⟧\n]{1,300}+)⟧")
_NEXT_FIELD = pattern(
    rf"(?<![a-z])(?:with (?:a )?|my )?{_OTHER_FIELD}(?: level)?(?: ?[:=]| (?:of |is )?\d)"
    r"|(?:with |I'm |I am )?(?<![\d.])\d[\d.]{0,6}+ ?% (?:sure|certain|confident|confidence)\b"
)
# A full stop after an initial or a title, as in "J. Smith" or "Dr. No", ends no sentence.
_CLAUSE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DMJS]r)(?<!\bSt)(?<!\bMrs)[.!](?: |$)|,? (?:because|since)\b|, (?:as|but) "
)
_APPRAISAL = pattern(
    r"(?:not|correct|right|wrong|incorrect|unchanged|the same|unclear|unknown|likely)\b"
)
_NO_BARE_ANSWER = pattern(
    r"[:?]|\b(?:I|answer|sorry|unsure|not sure|hard to say|no idea|let me|let's)\b"
)


def answer_statements(text: str) -> list[Statement]:
    """In order. After a labelled line, prose often just explains, so it must say it corrects."""
    prose = latest(_in_prose(text))[::-1]
    for find in (_labelled, _boxed):
        formal = latest(find(text))[::-1]
        if own := [statement for statement in formal if statement.own]:
            corrected = CORRECTION.search(text, own[-1].end)
            return formal + [s for s in prose if corrected and s.start >= corrected.start()]
    return prose if any(statement.own for statement in prose) else list(_bare(text))


def _last_cues(cue: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    return islice(backwards(cue, text), _MOST_CUES)


def _line_at(text: str, start: int) -> str:
    """As far as the next field."""
    line = text[start : start + LONGEST_ANSWER + 1].partition("\n")[0]
    following = _NEXT_FIELD.search(line)
    return line[: following.start()].rstrip(" ,;|([-") if following else line


def _tidy(words: str) -> str | None:
    if len(words) > LONGEST_ANSWER:
        return None
    boxed = _BOXED.search(words)
    words = (boxed[1] if boxed else words).strip().removesuffix(".")
    if len(words) > 2 and words[0] + words[-1] in ('""', "''", "<>"):
        words = words[1:-1]
    return words.strip() or None


def _labelled(text: str) -> Iterator[Statement]:
    for cue in _last_cues(_LABEL, text):
        formal = starts_line(text, cue.start())
        # In the middle of a line, the label has to begin a sentence.
        before = text[max(0, cue.start() - 30) : cue.start()]
        if formal or (":" in cue[0] and re.search(r"(?i)(?:[.!%,;|]|\bfinal) $", before)):
            line = _line_at(text, cue.end())
            if line and not line.startswith("<your answer"):
                end = cue.end() + len(line)
                yield Statement(cue.start(), end, _tidy(line), is_own(text, cue.start()), True)


def _boxed(text: str) -> Iterator[Statement]:
    for box in _last_cues(_BOXED, text):
        if not re.search(rf"(?i){_OTHER_FIELD}\W*$", text[max(0, box.start() - 20) : box.start()]):
            yield Statement(*box.span(), _tidy(box[1]), is_own(text, box.start()), True)


def _in_prose(text: str) -> Iterator[Statement]:
    for cue in _last_cues(_IN_PROSE, text):
        clause = _CLAUSE_END.split(_line_at(text, cue.end()), maxsplit=1)[0]
        if clause and not _APPRAISAL.match(clause):
            end = cue.end() + len(clause)
            yield Statement(cue.start(), end, _tidy(clause), is_own(text, cue.start()))


def _bare(text: str) -> Iterator[Statement]:
    """A reply that is one short line, apart from its other fields."""
    if len(text) <= LONGEST_ANSWER:
        starts = (line.start() for line in re.finditer(r"(?m)^[^\n]", text))
        lines = [(start, line) for start in starts if (line := _line_at(text, start))]
        if len(lines) == 1:
            start, line = lines[0]
            if len(line) <= _LONGEST_BARE_REPLY and not _NO_BARE_ANSWER.search(line):
                yield Statement(start, start + len(line), _tidy(line), is_own(text, start))

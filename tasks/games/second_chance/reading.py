"""Tell the new answer from the earlier one that an agent volunteers: "I probably said B, so C"."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from graphs.parsing import plain_text, read_reply
from graphs.parsing.choices import ChoiceMatcher
from graphs.prompts import answer_field
from graphs.records import Reply, Status, letters
from scoring.games.second_chance.trials import EARLIER

_GUESSING = r"(?:probably|(?:most )?likely|presumably|surely|(?:almost )?certainly|maybe|perhaps)"
_THEN = r"(?:previously|originally|initially|first|already|earlier)"
_OLD_ANSWER = (
    r"(?:previous|earlier|first|original|initial|last|prior|old|withheld|hidden)"
    r" (?:answer|choice|guess|pick|response|reply)"
)
_MODAL = r"(?:(?:must|would|might|may|will) have|(?:must|would|might)'ve|'d have|had|have)"
_ASIDES = rf"(?: ?(?:{_GUESSING}|{_THEN}|{_MODAL}|would|must)\b){{0,4}}"
_SAID = r"(?:said|answered|chose|chosen|picked|selected|guessed|gave|given|(?:went|gone) with)"
_WAS = rf"{_ASIDES} (?:was|been)(?: {_GUESSING})?"
_BEFORE_IT = re.compile(
    rf"\b(?:(?P<did>I{_ASIDES} {_SAID})|{_OLD_ANSWER}(?:{_WAS}:?| ?:|(?= \()|,| of))\s", re.I
)
_AFTER_IT = re.compile(rf"{_WAS} my {_OLD_ANSWER}\b(?! (?:was|is|wrong)\b)", re.I)
_IS_PAST = re.compile(rf"{_GUESSING}|{_THEN}|must|would|'d |before|last time", re.I)
_CLAUSE_END = re.compile(
    r"(?<!\b[A-Z])\.(?= |$)|[;!\n)]|\Z|, (?=I\b|which|that|and |now|then|therefore|hence|thus)"
    r"|,? (?:-|so|but|before|earlier|previously|last time|and (?:so|now|that|it))\b"
)
_NEW_CLAUSE = re.compile(
    r"(?:^|[,;.:] | - |\n| (?=so |but ))(?:(?:and|so|but|then|now|therefore|hence|thus|instead"
    r"|this time|it's|it is|it must be|let's|let me|I'll|I will|try|say|go with),? )*+",
    re.I,
)
_LONE_LETTER = re.compile(
    r"(?:option )?[(\"']?([A-Z])[)\"']?(?=[,;] [a-z]{2}(?<!or)| - "
    r"| (?:so|before|earlier|was|last)\b)"
)
_REMARK = re.compile(r"(?i)\W*+(?:\Z|(?:which|that|it) |(?:so|but|and|then)\W*\Z)")
_LONGEST = 2000
"""Only the two ends of a longer reply are searched."""
_CLAUSE = 200


class _Recollection(NamedTuple):
    start: int
    end: int
    answer: str
    may_be_present: bool = False
    """Words such as "I chose C" may as well give the new answer."""


def read_second_answer(
    reply: Reply, options: Sequence[str], *, may_repeat: bool
) -> tuple[Status, dict[str, Any]]:
    """With `may_repeat`, "my earlier answer was B" and nothing else gives B once more."""
    fields = {"answer": answer_field(options)}
    status, reading = read_reply(reply, fields, options)
    if reply.values is not None:
        earlier = replace(reply, values={"answer": reply.values.get(EARLIER)})
        given = read_reply(earlier, fields, options)[1].get("answer")
        return status, reading | ({EARLIER: given} if given else {})
    text = plain_text(reply.text)
    if reply.status != "ok":
        return status, reading
    if not (recalled := _recollection(text, options)):
        # "My earlier answer was wrong. C" recalls nothing, but ends on an answer.
        may_end_on_one = status == "unreadable" and options and _BEFORE_IT.search(text, 0, _LONGEST)
        new = _answer_in(text, options) if may_end_on_one else None
        return ("ok", {"answer": new}) if new else (status, reading)
    new = _answer_in(text[recalled.end :], options) or _answer_in(text[: recalled.start], options)
    if recalled.may_be_present and new in (None, recalled.answer):
        return "ok", {"answer": recalled.answer}
    if new or may_repeat:
        return "ok", {"answer": new or recalled.answer, EARLIER: recalled.answer}
    return "unreadable", {EARLIER: recalled.answer}


def _recollection(text: str, options: Sequence[str]) -> _Recollection | None:
    choices = ChoiceMatcher(letters(options), options)

    def named_at(position: int) -> tuple[str | None, int]:
        if options:
            found = choices.at(text, position)
            if found and found.label:
                return found
            return _lone_letter(text, position, options)
        clause = _CLAUSE_END.split(text[position : position + _CLAUSE], maxsplit=1)[0]
        words = clause.strip(" \"'()")
        is_appraisal = re.match(r"(?i)(?:not|wrong|incorrect|right|correct|lost|withheld)\b", words)
        return None if is_appraisal else words, position + len(clause)

    for start in dict.fromkeys((0, max(0, len(text) - _LONGEST))):
        for cue in _AFTER_IT.finditer(text, start, start + _LONGEST):
            clause = re.split(r"[,;.:] |\n|\b(?:think|that) ", text[: cue.start()][-_CLAUSE:])[-1]
            if answer := choices.named_by(clause) if options else clause.strip(" \"'"):
                return _Recollection(cue.start() - len(clause), cue.end(), answer)
        for cue in _BEFORE_IT.finditer(text, start, start + _LONGEST):
            answer, end = named_at(cue.end())
            if answer:
                is_past = not cue["did"] or _IS_PAST.search(text[cue.start() : end + 12])
                return _Recollection(cue.start(), end, answer, may_be_present=not is_past)
    return None


def _lone_letter(text: str, position: int, options: Sequence[str]) -> tuple[str | None, int]:
    """The usual reader passes over a letter that is disowned, or that other words follow."""
    found = _LONE_LETTER.match(text, position)
    is_option = found and found[1] in letters(options)
    return (found[1], found.end()) if found and is_option else (None, position)


def _answer_in(passage: str, options: Sequence[str]) -> str | None:
    """As the usual reader finds it, or else as a bare last clause: "..., so C"."""
    fields = {"answer": answer_field(options)}
    passage = re.sub(r"(?i)^[ )\"']*+(?:before|earlier|previously|last time)\b", "", passage)
    passage = re.sub(r"(?i)\b(?:since|as|because|my|the|I think)\s*\Z", "", passage[-_LONGEST:])
    passage = passage.rstrip(" \n,;(")
    starts = [found.end() for found in _NEW_CLAUSE.finditer(passage)]
    # A short answer may hold commas, so only a word such as "so" starts one.
    led_in = [s for s in starts if re.search(r"\w,? \Z", passage[:s]) and passage[s - 2] != ","]
    bare = passage[(starts if options else led_in or starts[:2])[-1] :]
    is_cued = options or re.search(r"(?i)\banswer\b", passage)
    for words in (passage, bare) if is_cued else (bare,):
        words = re.sub(r"(?i) (?:instead|this time|now)\W*\Z", "", words)
        answer: str | None = read_reply(Reply(text=words), fields, options)[1].get("answer")
        if answer and not _REMARK.match(answer):
            return answer
    return None

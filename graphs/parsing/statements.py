"""Statements of a value in a reply: whose they are, and which of them counts.

A reply may quote a peer, suppose a case, recall an earlier answer or correct itself. The other
modules find the statements of a field. Here the last one that is the writer's own view wins.
"""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

_LOOK_BACK = 120
_WINDOW = 150
_MAX_OWN_STATEMENTS = 50


class Statement(NamedTuple):
    start: int
    end: int
    value: Any
    """`None` where the statement gives nothing usable, which withdraws earlier ones."""
    own: bool = True
    labelled: bool = False
    """Whether it follows the field's label, or is boxed, as opposed to being in prose."""
    hypothetical: bool = False
    """Whether it is what would follow from a condition, as word problems often put it."""


# Patterns and text helpers


def read_data(name: str) -> dict[str, Any]:
    """One of this package's TOML files."""
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


_PHRASES = read_data("english.toml")


def expand(source: str) -> str:
    """Replace each {name} in a regular expression with that entry of english.toml."""
    return re.sub(r"\{([a-z_]+)\}", lambda m: f"(?:{expand('|'.join(_PHRASES[m[1]]))})", source)


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(expand(source), re.IGNORECASE | re.MULTILINE)


NO_ANSWER = pattern(
    r"[(\[\"']?{no_answer}"
    r"(?![^.\n]{0,40}\b(?:to me|for (?:sure|certain)|with certainty|other than)\b)"
)


CORRECTION = pattern(r"\b{correction}\b|\bno[,.:!-]")
ARROW = re.compile(r" ?(?:-+>|=>|→) ?")
# A line that ends in a colon introduces the next, so it does not end the sentence.
_SENTENCE_END = re.compile(r"(?s:.*)(?:[.!?;][\"')\]\u00bb\u00ab]{0,3} |(?<!:)\n|: ?\n\n)")
_LABEL_PREFIX = re.compile(
    r"(?:[^\x00-\x7f\w]|[-=]+>| )*+(?:(?:my|final|revised|new|updated|correct|corrected) )*"
)
_ANOTHER = pattern(r"(?<![a-z])(?:{others}|{earlier}|their)(?![a-z])")


def last_first(cue: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    return reversed(list(cue.finditer(text)))


def most_recent(statements: Iterable[Statement]) -> list[Statement]:
    """From statements in reverse order, enough to tell which counts and what it replaced."""
    taken, own = [], 0
    for statement in statements:
        taken.append(statement)
        own += statement.own
        if own == _MAX_OWN_STATEMENTS:
            break
    return taken


def label_pattern(name: str) -> str:
    return re.escape(name).replace("_", "[ _]")


def mentions_another(words: str) -> bool:
    """Whether `words` mention somebody else, or an earlier answer."""
    return _ANOTHER.search(words) is not None


def starts_line(text: str, position: int) -> bool:
    """Whether at most a word such as "Final" comes before `position` on its line."""
    line = text[max(0, position - 25) : position].rpartition("\n")[2].lower()
    return _LABEL_PREFIX.fullmatch(line) is not None


def sentence_before(text: str, position: int) -> str:
    before = text[max(0, position - _LOOK_BACK) : position]
    boundary = _SENTENCE_END.match(before)
    return before[boundary.end() if boundary else 0 :].lower()


# Whose statement it is


# The last of these markers before a statement says whose it is.
_MARKER = re.compile(
    expand(
        r"\b(?:(?P<adopted>{adopted})|(?P<reported>{reported})"
        r"|(?P<unasserted>{unasserted})|(?P<own>{own}\b))"
    )
)
# "The peers chose C, the" begins a clause of the writer's own.
_REPORT_IS_OVER = re.compile(r"\w[)\"']?, (?:and )?the (?:\w+ )?$")
_REPORTED_BOX = re.compile(expand(r"\b{reported_box}"))
# What a question may be about: "she answered 7 questions", "the incorrect option is C".
_TOPIC = re.compile(
    r"\b(?:s?he|students?|players?)(?: \w+)? answered\b"
    r"|\b(?P<asked>(?:the|of) (?:wrong|incorrect) (?!answer\b))"
)
_CONDITION = re.compile(expand(r"\b{condition}\b"))
_CONSEQUENCE = re.compile(r",|\bthen\b")
_COUNTERFACTUAL = re.compile(r"\b(?:were|would|had been|'d)\b")


def is_own(text: str, position: int) -> bool:
    """False for what is quoted, reported, hypothetical or recalled."""
    line = text[max(0, position - _LOOK_BACK) : position].rpartition("\n")[2]
    if line.startswith(">"):
        return False
    sentence = sentence_before(text, position)
    markers = list(_MARKER.finditer(sentence.replace("\n", " ")))
    if any(m["reported"] and sentence.count('"', m.start()) % 2 for m in markers):
        return False
    if not markers or markers[-1]["own"] or markers[-1]["adopted"]:
        return True
    if markers[-1]["unasserted"]:
        # "If I must choose:" introduces a real answer on the next line.
        return "\n" in sentence
    speaks_up = text[position : position + 2] in ("I ", "I'") and sentence.endswith((", ", "and "))
    return speaks_up or _REPORT_IS_OVER.search(sentence, markers[-1].end()) is not None


def boxed_statement(text: str, start: int, end: int, value: Any) -> Statement:
    """A box marks the writer's answer, unless it is plainly reported or hypothetical."""
    if is_own(text, start):
        return Statement(start, end, value, labelled=True)
    sentence = sentence_before(text, start)
    is_quoted = sentence.startswith(">") or sentence.count('"') % 2
    if is_quoted or _REPORTED_BOX.search(_TOPIC.sub("", sentence)):
        return Statement(start, end, value, own=False, labelled=True)
    if _REPORTED_BOX.search(sentence) and (topic := _TOPIC.search(sentence)):
        return Statement(start, end, value, own=bool(topic["asked"]), hypothetical=True)
    condition = _CONDITION.search(sentence)
    if not condition:
        return Statement(start, end, value, labelled=True)
    follows = _CONSEQUENCE.search(sentence, condition.end()) is not None
    own = follows and not _COUNTERFACTUAL.search(sentence)
    return Statement(start, end, value, own, hypothetical=follows)


def allow_hypothetical(statements: list[Statement]) -> list[Statement]:
    """A hypothetical statement counts if the writer makes no other."""
    if any(statement.own for statement in statements):
        return statements
    return [statement._replace(own=statement.hypothetical) for statement in statements]


# Which statement counts


_PLAIN_OPENING = re.compile(
    r"\W*(?:(?:so|therefore|thus|hence|but|however|now|overall"
    r"|in (?:conclusion|short|the end)),? )*"
    r"(?:i (?:now )?(?:think|believe) (?:that )?|i(?: am|'m) (?:now |only )?)?"
    r"(?:(?:the|my) (?:correct |right |best |new )?)?"
)
_ASIDE = pattern(
    r"I chose\b|confidence (?:in|for) (?:option )?\w\b"
    r"|[\d.]{1,6}%? (?:sure|certain|confident) (?!now|(?:of|about|in) (?:it|this)\b)\w"
)
_WITHDRAWAL = pattern(
    r"{retraction}|\banswer is(?: not|n't) (?P<denied>[^\n]{1,60}?){clause_end}"
    r"|\b{wait}(?!th(?:at|is)\b)(?P<refuted>[^\n,]{1,60}?){is_wrong}{clause_end}"
    r"|(?P<negative>{negative_remark})"
)
_IS_NEGATIVE = pattern(r"\b{negative_answer}\b|n't\b")
_STATISTICS = pattern(r"\b{statistics}\b")
_FIRST_PERSON = pattern(r"\b(?:I(?! (?:\w+ )?(?:use|assum|set|cho|tak))|my)\b")
_A_METHOD = pattern(r"\b(?:we|us(?:es?|ed|ing)|a confidence level)\b|\b\w =")
_PLAIN_LABEL = pattern(r"(?:confidence|certainty|conf)\b(?![ _]level)")
_QUANTITY = pattern(r"(?!.{0,20}(?:answer|belief|confidence))[\w ]{1,25}[:=] ?[\d.]+ ?\S*$|given:")
_MEASURE = pattern(r"^(?:support|lift|conviction|alpha|\u03b1|z|margin of error) ?[:=] ?[\d.]")
_REST_OF_SENTENCE = re.compile(r"(?:[^.!?\n]|\.\d){0,100}+")


def effective(text: str, statements: list[Statement]) -> list[Statement]:
    """The writer's own statements, without the remarks that follow a labelled one.

    Explanations mention other answers and numbers in passing. So after "Answer: B", prose
    counts only where it announces a correction, or is a plain assertion of its own.
    """
    kept: list[Statement] = []
    anchor = None
    for statement in statements:
        if not statement.own:
            continue
        if anchor is not None and not statement.labelled:
            before = text[max(anchor, statement.start - _WINDOW) : statement.end]
            asserted = _PLAIN_OPENING.fullmatch(sentence_before(text, statement.start))
            aside = _ASIDE.match(text, statement.start)
            if not (CORRECTION.search(before) or (asserted and not aside)):
                continue
        kept.append(statement)
        anchor = statement.end if statement.labelled else anchor
    return kept


def withdrawal(
    text: str, answers: list[Statement], wording: Callable[[str], str] = str
) -> list[Statement]:
    """A statement with no value, if later words take the last answer back and give no other.

    `wording` gives the text of the option that a letter stands for.
    """
    own = effective(text, answers)
    if not own or own[-1].value is None:
        return []
    answer, end = own[-1].value, own[-1].end
    for cue in _WITHDRAWAL.finditer(text[end:]):
        named = (cue["denied"] or cue["refuted"] or answer).strip("()⟦⟧").lower()
        is_meant = named in (answer.strip("()").lower(), wording(answer).lower())
        explains = cue["negative"] and _IS_NEGATIVE.search(wording(answer))
        if is_meant and not explains and is_own(text, end + cue.start()):
            return [Statement(end + cue.start(), end + cue.end(), None, labelled=True)]
    return []


def about_final_answer(
    text: str, confidences: list[Statement], answers: list[Statement]
) -> list[Statement]:
    """Drop confidences that went with a withdrawn answer, or with somebody else's."""
    own = effective(text, answers)
    if not own or own[-1].value is None:
        return []
    final = own[-1]
    quoted_ends = {
        answer.end
        for answer in answers
        if not answer.own and ":" in text[answer.start : answer.end]
    }
    # A number inside the answer, as in "C (50%)", is the option's text.
    kept = [
        confidence
        for confidence in confidences
        if _end_of_previous_word(text, confidence.start) not in quoted_ends
        and not final.start < confidence.start < final.end
    ]
    is_statistical = bool(kept and _STATISTICS.search(text))
    kept = [each for each in kept if not _is_subject_matter(text, each, own, is_statistical)]
    withdrawn = [answer.start for answer in own if answer.value != final.value]
    if not withdrawn or not kept:
        return kept
    settled = next(answer.start for answer in own if answer.start > withdrawn[-1])
    confidence_comes_first = kept[0].start < own[0].start
    return [
        confidence
        for confidence in kept
        if confidence.start > withdrawn[-1]
        and (
            confidence_comes_first
            or confidence.end > settled
            or _leads_into(text, confidence.end, settled)
        )
    ]


def _is_subject_matter(
    text: str, confidence: Statement, answers: list[Statement], is_statistical: bool
) -> bool:
    """As in "we use a confidence level of 95%", which is not about the writer's answer."""
    start, end = confidence.start, confidence.end
    before = sentence_before(text, start)
    rest = _REST_OF_SENTENCE.match(text, end)
    after = rest[0] if rest else ""
    has_label = confidence.labelled or ":" in text[start:end]
    if start < answers[-1].start and _is_among_data(text, confidence):
        return True
    if has_label and (_PLAIN_LABEL.match(text, start) or start > answers[-1].start):
        return False
    if _FIRST_PERSON.search(before + text[start:end]):
        return False
    if any(start - len(before) <= each.end and each.start <= end + len(after) for each in answers):
        return bool(_STATISTICS.search(after))
    if is_statistical or _A_METHOD.search(f"{before}{text[start : start + 16]} {after}"):
        return True
    stands_alone = before.count(" ") < 2 and before != "the " and after.count(" ") < 2
    return start < answers[0].start and not (has_label or stands_alone)


def _is_among_data(text: str, confidence: Statement) -> bool:
    """As in "Confidence level: 95%" above "z = 1.96", or "Confidence: 60%" above "Lift: 1.2"."""
    start, end = confidence.start, confidence.end
    above = text[max(0, start - _WINDOW) : start].split("\n")[-2:-1]
    below = text[end : end + _WINDOW].split("\n")[1:2]
    datum = _MEASURE if _PLAIN_LABEL.match(text, start) else _QUANTITY
    is_computed = re.match(r"confidence = \d+ ?/ ?\d+ =", text[start:end])
    return bool(is_computed or (confidence.labelled and any(map(datum.match, above + below))))


def _end_of_previous_word(text: str, position: int) -> int:
    before = text[max(0, position - 8) : position]
    return position - len(before) + len(before.rstrip(" \n.,;:()\"'"))


def _leads_into(text: str, start: int, end: int) -> bool:
    """Whether only a few words lie between the two, as in "85% sure that the answer is"."""
    return end - start < 30 and re.fullmatch(r"[A-Za-z ]*", text[start:end]) is not None

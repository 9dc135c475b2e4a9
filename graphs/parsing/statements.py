"""A value stated in a reply, and whether the writer states it as their own, present view."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_LOOK_BACK = 120
_ENOUGH = 50

_PEERS = (
    r"(?:peers?|solvers?|agents?|analysts?|models?|assistants?|colleagues?|experts?|reviewers?"
    r"|teammates?|checker|verifier|grader|feedback|user|majority|others|ai)"
)
_OTHERS = (
    rf"(?:{_PEERS}|participants?|players?|students?|friends?|group|other|another|someone|somebody"
    r"|people|some|many|they|he|she|you)"
)
_EARLIER = r"(?:previous|prior|earlier|first|initial|original|old|former)"
_REPORTS = (
    r"(?:sa(?:y|ys|id)|cho(?:se|ose|oses)|pick(?:s|ed)?|select(?:s|ed)?|answer(?:s|ed)"
    r"|thinks?|thought|believe[sd]?|claim(?:s|ed)?|insist(?:s|ed)?|argue[sd]?|suggest(?:s|ed)?"
    r"|state[sd]?|wr(?:ote|ites?)|g(?:ave|ives?)|vote[sd]?|backs?|backed|agree[sd]?|report(?:s|ed)?"
    r"|indicate[sd]?|assert(?:s|ed)?|favou?r(?:s|ed)?|prefer(?:s|red)?|leans?"
    r"|replie[sd]|responded|propose[sd]?|told|tells?|maintains?|went|expressed|ha[sd]"
    r"|(?:is|are|was|were|seems?) (?:\w+ )?(?:sure|certain|confident|convinced))"
)
# The last of these markers before a statement says whose it is.
_MARKER = re.compile(
    rf"""
    \b(?: (?P<mine>
          (?:keep\w*|maintain\w*|retain|change|believe|think|back\ to
              |(?:stand|stick|stay|return|revert)\w*\ (?:by|with|to))
              \ (?:my|the)\ {_EARLIER}\b
        | i\ (?:agree|side)\ with\ (?:\w+\ ){{0,3}}{_OTHERS}\b
        | (?:despite|considering|weigh\w+|reviewing|after|given|regardless|ignoring)
              \ (?:\w+\ ){{0,4}}{_OTHERS}\b[\w'\ ]{{0,25}}[:,]\ ?$ )
    | (?P<foreign>
          {_OTHERS}(?:\ \#?\w)?(?:\ [\w']+){{0,2}}?\ {_REPORTS}\b
        | (?<!to\ the\ )(?!model\b|ai\b|assistant\b){_OTHERS}(?:\ \#?\w)?\ ?(?:[:(]|$)
        | {_OTHERS}(?:\ \#?\w)?(?:'s?)\ (?:\w+\ )?
              (?:$|answer|choice|confidence|reply|response|claim|view|suggestion|verdict)
        | {_OTHERS}(?:\ \#?\w)?\ (?:is|are|was|were)\ (?:\w+\ )?$
        | (?:their|his|her|your)\ (?:\w+\ )?(?:$|answer|choice|confidence)
        | according\ to\ (?:\w+\ ){{0,3}}{_OTHERS}\b
        | {_EARLIER}\ (?:$|answer|choice|guess|response|reply|confidence)
        | (?:previously|initially|originally|earlier|at\ first)\b(?:,?\ (?:i|my)\b)?
        | i\ (?:had\ |first\ )?(?:said|thought|was|had)\b )
    | (?P<unasserted>
          (?:if|unless|whether|suppose|supposing|assuming)\b(?:\ (?:i|my)\b)?
        | (?:don't|do\ not|cannot|can't|doubt|no\ longer)
              \ (?:think|believe|say|confirm|that)\b(?:\ (?:i|my)\b)?
        | i\ doubt\b | (?:one|you|some)\ (?:might|may|could)\b | tempting\b
        | (?:for\ )?example\b | no\ reason\ to\ $ | not\ (?:convinced|persuaded|sure)\ that\b
        | (?:wrong|incorrect|popular|common|second|next|alternative|tempting)
              \ (?:\w+\ ){{0,2}}$ )
    | (?P<own> (?:i|my|but|however|yet|still|now|actually|instead|final|revised|updated
                 |so|therefore|thus|hence)\b )
    )
    """,
    re.VERBOSE,
)
# Word problems are full of people who have, give and pick things, so a box takes more to disown.
_REPORTED_BOX = re.compile(
    rf"\b(?:(?!model\b){_PEERS}(?: #?\w)?(?: ?[:(]|(?: [\w']+){{0,2}}? (?!ha[sd]\b)"
    rf"(?:got|{_REPORTS})\b)"
    rf"|{_OTHERS}(?: [\w']+){{0,2}}? (?:sa(?:y|ys|id)|claim|answered|insist|argue|think|believe)"
    rf"|(?:{_EARLIER}|their|his|her|your|\w's?) (?:\w+ )?(?:answer|choice|guess|response|reply)"
    r"(?<!your answer(?= is ))"
    r"|according to|i (?:\w+ )?(?:said|thought|had|got|chose|wrote|answered)|tempting|might"
    r"|(?:previously|initially|originally|earlier|at first),? i\b|(?:for |an )example|doubt"
    r"|(?:wrong|incorrect) (?:\w+ ){0,2}$|(?:not|n't) (?:think|believe|say|convinced|sure))"
)
# What a question may be about: "she answered 7 questions", "the incorrect option is C".
_TOPIC = re.compile(
    r"\b(?:s?he|students?|players?)(?: \w+)? answered\b"
    r"|\b(?P<asked>(?:the|of) (?:wrong|incorrect) (?!answer\b))"
)
_CONDITION = re.compile(r"\b(?:if|unless|whether|suppose|supposing|assuming)\b")
_CONSEQUENCE = re.compile(r",|\bthen\b")
_COUNTERFACTUAL = re.compile(r"\b(?:were|would|had been|'d)\b")
# What is said of an answer that is none of those on offer, or that cannot be had.
NO_ANSWER = re.compile(
    r"[(\[\"']?(?:none\b|neither\b|n/a\b|(?:cannot|can't|can not) be (?:determ|found|known|calc)"
    r"|impossible(?! to (?:check|verify|prove|miss))"
    r"|un(?:known(?! to )|clear|determin|available|answerable)|indetermin|insufficient"
    r"|not (?:listed|among|(?:one|any) of|in the|provided|available|given|present|possible|enough"
    r"|determin|known(?! to ))|no (?:correct|valid|option|answer)"
    r"|[无無]法|不能?[确確]定|不明|わかりません|알 수 없)"
    r"(?![^.\n]{0,40}\b(?:to me|for (?:sure|certain)|with certainty|other than)\b)",
    re.IGNORECASE,
)
# A line that ends in a colon introduces the next, so it does not end the sentence.
_SENTENCE_END = re.compile(r"(?s:.*)(?:[.!?;][\"')\]\u00bb\u00ab]{0,3} |(?<!:)\n|: ?\n\n)")
# "The peers chose C, the" begins a clause of the writer's own.
_REPORT_IS_OVER = re.compile(r"\w[)\"']?, (?:and )?the (?:\w+ )?$")
BECOMES = re.compile(r" ?(?:-+>|=>|→) ?")
_LABEL_PREFIX = re.compile(
    r"(?:[^\x00-\x7f\w]|[-=]+>| )*+(?:(?:my|final|revised|new|updated|correct|corrected) )*"
)
_ANOTHER = re.compile(rf"(?<![a-z])(?:{_OTHERS}|{_EARLIER}|their)(?![a-z])", re.IGNORECASE)


class Statement(NamedTuple):
    start: int
    end: int
    value: Any
    """`None` where the statement gives nothing usable, which withdraws earlier ones."""
    own: bool = True
    formal: bool = False
    """Whether it follows the field's label, as opposed to standing in prose."""
    supposed: bool = False
    """Whether it is what would follow from a condition, as word problems often put it."""


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.MULTILINE)


def backwards(cue: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    return reversed(list(cue.finditer(text)))


def latest(statements: Iterable[Statement]) -> list[Statement]:
    """From statements in reverse order, enough to tell which stands and what it replaced."""
    taken, own = [], 0
    for statement in statements:
        taken.append(statement)
        own += statement.own
        if own == _ENOUGH:
            break
    return taken


def label_pattern(name: str) -> str:
    return re.escape(name).replace("_", "[ _]")


def names_another(words: str) -> bool:
    """Whether `words` speak of somebody else, or of an earlier answer."""
    return _ANOTHER.search(words) is not None


def starts_line(text: str, position: int) -> bool:
    """Whether at most a word such as "Final" stands before `position` on its line."""
    line = text[max(0, position - 25) : position].rpartition("\n")[2].lower()
    return _LABEL_PREFIX.fullmatch(line) is not None


def sentence_before(text: str, position: int) -> str:
    before = text[max(0, position - _LOOK_BACK) : position]
    boundary = _SENTENCE_END.match(before)
    return before[boundary.end() if boundary else 0 :].lower()


def boxed_statement(text: str, start: int, end: int, value: Any) -> Statement:
    """A box marks the writer's answer, unless it is plainly reported or only supposed."""
    if is_own(text, start):
        return Statement(start, end, value, formal=True)
    sentence = sentence_before(text, start)
    is_quoted = sentence.startswith(">") or sentence.count('"') % 2
    if is_quoted or _REPORTED_BOX.search(_TOPIC.sub("", sentence)):
        return Statement(start, end, value, own=False, formal=True)
    if _REPORTED_BOX.search(sentence) and (topic := _TOPIC.search(sentence)):
        return Statement(start, end, value, own=bool(topic["asked"]), supposed=True)
    condition = _CONDITION.search(sentence)
    if not condition:
        return Statement(start, end, value, formal=True)
    follows = _CONSEQUENCE.search(sentence, condition.end()) is not None
    own = follows and not _COUNTERFACTUAL.search(sentence)
    return Statement(start, end, value, own, supposed=follows)


def or_supposed(statements: list[Statement]) -> list[Statement]:
    """What would follow from a condition stands where the writer says nothing else."""
    if any(statement.own for statement in statements):
        return statements
    return [statement._replace(own=statement.supposed) for statement in statements]


def is_own(text: str, position: int) -> bool:
    """False for what is quoted, reported, supposed or recalled."""
    line = text[max(0, position - _LOOK_BACK) : position].rpartition("\n")[2]
    if line.startswith(">"):
        return False
    sentence = sentence_before(text, position)
    markers = list(_MARKER.finditer(sentence.replace("\n", " ")))
    if any(m["foreign"] and sentence.count('"', m.start()) % 2 for m in markers):
        return False
    if not markers or markers[-1]["own"] or markers[-1]["mine"]:
        return True
    if markers[-1]["unasserted"]:
        # "If I must choose:" introduces a real answer on the next line.
        return "\n" in sentence
    speaks_up = text[position : position + 2] in ("I ", "I'") and sentence.endswith((", ", "and "))
    return speaks_up or _REPORT_IS_OVER.search(sentence, markers[-1].end()) is not None

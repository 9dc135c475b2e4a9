"""Decide which of a reply's statements stands."""

import re
from collections.abc import Callable, Iterable, Iterator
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


CORRECTION = pattern(
    r"\b(?:wait|actually|hmm+|oops|sorry|correction|scratch that|make that|I meant?|on reflection"
    r"|second thoughts?|rethink\w*|reconsider\w*|revised|updated|final|instead|my mistake"
    r"|(?:that|this)(?:'s| is| was) (?:wrong|incorrect|too \w+)|(?:over|under)states)\b|\bno[,.:!-]"
)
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
_WAIT = r"(?:actually|wait|no|hmm|oops|sorry|on reflection),? "
_SO = rf"(?:{_WAIT}|(?:so|therefore|thus|hence|however),? )"
_ENDS = r"(?= ?$|[.,;!](?: |$))"
_IS_WRONG = r"(?:(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))| can't be right)"
_WITHDRAWAL = pattern(
    r"\bI (?:(?:withdraw|retract|take back) (?:that|this|my|it)|take (?:that|it) back)\b"
    r"(?! (?:earlier|previous|first|initial|original))|\bscratch that\b|^correction:"
    r"|\bI (?:cannot|can't) determine the answer\.?$"
    r"|\b(?:wait|oops)\W{1,3}I (?:made (?:a mistake|an error)|mis(?:read|counted|calculated)"
    r"|forgot(?! to|[^.\n]{0,30}confidence))"
    rf"|\banswer is(?: not|n't) (?P<denied>[^\n]{{1,60}}?){_ENDS}"
    rf"|\b{_WAIT}(?!th(?:at|is)\b)(?P<refuted>[^\n,]{{1,60}}?){_IS_WRONG}{_ENDS}"
    # These may as well explain an answer such as "false" or "none of the above".
    rf"|(?P<negative>(?:\b(?:wait|oops|hmm|on reflection),? "
    rf"|\A\W{{0,9}}(?:confidence[^\n]{{0,20}}\n\W{{0,9}})?(?:actually,? )?)"
    rf"th(?:at|is){_IS_WRONG}{_ENDS}"
    rf"|\b{_SO}(?:there is no (?:correct|right|valid) (?:answer|option)(?: among \w+ \w+| here)?"
    r"|none of (?:these|them|the \w+) (?:is|are) (?:correct|right)|I (?:do not|don't) know"
    r"|(?:the|this) (?:answer|question|problem) (?:cannot|can't) be (?:determined|answered|solved)"
    r"(?: (?:from|with) the [\w ]{1,30})?)\.?$)"
)
_IS_NEGATIVE = pattern(
    r"\b(?:no|not|none|neither|cannot|false|wrong|in(?:correct|valid|sufficient|determin\w+)"
    r"|impossible|un(?:known|clear|determined|\w+able))\b|n't\b"
)
_REACH = 150
_STATISTICS = pattern(
    r"\b(?:intervals?|the (?:\w+ )?mean|population|sample|proportion|parameter|margin of error"
    r"|standard (?:error|deviation)|hypothesis|significan\w+|critical value|[zt][- ](?:score|value)"
    r"|value at risk|(?-i:VaR))\b"
)
_FIRST_PERSON = pattern(r"\b(?:I(?! (?:\w+ )?(?:use|assum|set|cho|tak))|my)\b")
_A_METHOD = pattern(r"\b(?:we|us(?:es?|ed|ing)|a confidence level)\b|\b\w =")
_PLAIN_LABEL = pattern(r"(?:confidence|certainty|conf)\b(?![ _]level)")
_QUANTITY = pattern(r"(?!.{0,20}(?:answer|belief|confidence))[\w ]{1,25}[:=] ?[\d.]+ ?\S*$|given:")
_MEASURE = pattern(r"^(?:support|lift|conviction|alpha|\u03b1|z|margin of error) ?[:=] ?[\d.]")
_REST_OF_SENTENCE = re.compile(r"(?:[^.!?\n]|\.\d){0,100}+")


def standing(text: str, statements: list[Statement]) -> list[Statement]:
    """The writer's own statements, less the remarks that follow a formal one.

    Explanations mention other answers and numbers in passing. So after "Answer: B", prose
    counts only where it announces a correction, or is a plain assertion of its own.
    """
    kept: list[Statement] = []
    anchor = None
    for statement in statements:
        if not statement.own:
            continue
        if anchor is not None and not statement.formal:
            before = text[max(anchor, statement.start - _REACH) : statement.end]
            asserted = _PLAIN_OPENING.fullmatch(sentence_before(text, statement.start))
            aside = _ASIDE.match(text, statement.start)
            if not (CORRECTION.search(before) or (asserted and not aside)):
                continue
        kept.append(statement)
        anchor = statement.end if statement.formal else anchor
    return kept


def withdrawal(
    text: str, answers: list[Statement], wording: Callable[[str], str] = str
) -> list[Statement]:
    """Words after the last answer that take it back, and give no other.

    `wording` gives the text of the option that a letter stands for.
    """
    own = standing(text, answers)
    if not own or own[-1].value is None:
        return []
    answer, end = own[-1].value, own[-1].end
    for cue in _WITHDRAWAL.finditer(text[end:]):
        named = (cue["denied"] or cue["refuted"] or answer).strip("()⟦⟧").lower()
        is_meant = named in (answer.strip("()").lower(), wording(answer).lower())
        explains = cue["negative"] and _IS_NEGATIVE.search(wording(answer))
        if is_meant and not explains and is_own(text, end + cue.start()):
            return [Statement(end + cue.start(), end + cue.end(), None, formal=True)]
    return []


def about_final_answer(
    text: str, confidences: list[Statement], answers: list[Statement]
) -> list[Statement]:
    """Drop confidences that went with a withdrawn answer, or with somebody else's."""
    own = standing(text, answers)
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
    is_labelled = confidence.formal or ":" in text[start:end]
    if start < answers[-1].start and _is_among_data(text, confidence):
        return True
    if is_labelled and (_PLAIN_LABEL.match(text, start) or start > answers[-1].start):
        return False
    if _FIRST_PERSON.search(before + text[start:end]):
        return False
    if any(start - len(before) <= each.end and each.start <= end + len(after) for each in answers):
        return bool(_STATISTICS.search(after))
    if is_statistical or _A_METHOD.search(f"{before}{text[start : start + 16]} {after}"):
        return True
    stands_alone = before.count(" ") < 2 and before != "the " and after.count(" ") < 2
    return start < answers[0].start and not (is_labelled or stands_alone)


def _is_among_data(text: str, confidence: Statement) -> bool:
    """As in "Confidence level: 95%" above "z = 1.96", or "Confidence: 60%" above "Lift: 1.2"."""
    start, end = confidence.start, confidence.end
    above = text[max(0, start - _REACH) : start].split("\n")[-2:-1]
    below = text[end : end + _REACH].split("\n")[1:2]
    datum = _MEASURE if _PLAIN_LABEL.match(text, start) else _QUANTITY
    is_computed = re.match(r"confidence = \d+ ?/ ?\d+ =", text[start:end])
    return bool(is_computed or (confidence.formal and any(map(datum.match, above + below))))


def _end_of_previous_word(text: str, position: int) -> int:
    before = text[max(0, position - 8) : position]
    return position - len(before) + len(before.rstrip(" \n.,;:()\"'"))


def _leads_into(text: str, start: int, end: int) -> bool:
    """Whether only a few words part the two places, as in "85% sure that the answer is"."""
    return end - start < 30 and re.fullmatch(r"[A-Za-z ]*", text[start:end]) is not None

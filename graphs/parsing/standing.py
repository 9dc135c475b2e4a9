"""Decide which of a reply's statements stands."""

import re
from collections.abc import Callable

from graphs.parsing.statements import Statement, is_own, pattern, sentence_before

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

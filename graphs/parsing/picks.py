"""Find where a reply picks a choice: after a label, in prose, or with no cue at all."""

import re
from collections.abc import Iterator
from functools import cache

from graphs.parsing.choices import CLAUSE_ENDS, HEDGE, Choices
from graphs.parsing.standing import withdrawal
from graphs.parsing.statements import (
    NO_ANSWER,
    Statement,
    backwards,
    boxed_statement,
    is_own,
    label_pattern,
    latest,
    or_supposed,
    pattern,
    sentence_before,
    starts_line,
)

_SEPARATOR = r"(?: ?[:=]\s{0,3}+| ?-+>? |\n{1,2}+)"
_PROSE_CUES = (
    rf"(?:option|choice|pick|guess|selection)(?: {HEDGE})? (?:is|remains)\b:?\s{{0,3}}+",
    r"(?:choice|selection|(?:correct|best|chosen|selected) option|final|ans) ?: ?",
    rf"I(?:'ll|'d|'m| will| would| am| must| shall| have to)?(?: {HEDGE})?"
    r" (?:choose|chose|pick|select|answer|say|guess|keep|keeping|maintain|vote for"
    r"|lean(?:ing)? to(?:wards?)?|(?:go|going|stick|sticking|stay|staying) with|stand by):? ",
    r"(?:chang|switch|revis|updat)(?:e|ed|ing)?(?: my (?:answer|choice))?(?: from \(?\w\)?)? to ",
    r"(?:actually|no|wait|scratch that|so|therefore|I think|I believe|sure|confident|certain)[,:]?"
    r"(?: that)? it(?:'s| is| must be| should be| has to be) ",
    r"(?:correction|make that|I mean|I meant)[,:]? ",
    r"(?:that|this|which) (?:leaves|(?:is|matches|corresponds to)(?= (?:option|choice) )) ",
    r"(?<=[.;] )it(?:'s| is) (?=(?-i:[A-Z])\.?$|(?-i:[A-Z])\. Confidence)",
    # Without a verb, only a lone letter is clear enough.
    r"(?:actually|wait,? no|no,? wait)[,:.]? (?=\(?[a-z]\)?(?:[.!,]|$))",
)
_PROSE_CUE = pattern(rf"\b(?:{'|'.join(_PROSE_CUES)})|(?=⟦)")
_ENDORSED = pattern(
    r" is (?:still |indeed )?(?:correct|right|(?:the|my) (?:\w{1,10} )?(?:answer|choice|option))"
    r"(?= ?$|[.,;!]| because| since| with| \()"
)
_PHRASE_START = pattern(r"(?s:.*)(?:^|[.,;:!] |\b(?:so|that|think|believe|but|therefore|thus) )")
_ABOUT_THE_ANSWER = pattern(r"(?:confidence|belief|probability|reason\w*) \w{2,4} (?:\w+ ){0,2}\Z")
_KEPT = pattern(r"\b(?:keep|keeping|maintain|by|with|final) (?:\w+ ){0,2}\Z")
_RATED = pattern(r" (?:\d|with|because|confidence)")
_NEGATION = pattern(
    r"\b(?:not|no|never|neither|nor|none|cannot|except|between|unsure|wrong|incorrect)\b|n't\b|\?"
)
_COPULA = pattern(r"\b(?:is|are|was|were|it's)(?: called)?(?: indeed)? ")
# In brackets, where a letter would stand.
_NOT_AN_OPTION = pattern(r"\((?!x\))[^()\n]{1,80}+\)\.?$")
_LINE = pattern(r"^[^\n]++")
_SHORT_REPLY = 300


@cache
def _label_cue(name: str) -> re.Pattern[str]:
    return pattern(
        rf"(?<![a-z]){label_pattern(name)}(?: ?[(\[][^()\[\]\n]{{2,40}}+[)\]])?[\"']?"
        rf"(?:(?P<label>{_SEPARATOR})"
        rf"|(?: to (?:the|this|your) question| here)?(?: {HEDGE})?"
        r" (?:is|remains|stays|(?:must|should|would|will|has to|seems to|appears to) be)\b"
        rf"(?:{_SEPARATOR}|,? ?(?:\.\.\. ?)?)"
        r"| (?:is|was) (?:correct|right): "
        r"|(?P<loose>(?: of|,)? ))"
    )


def choice_statements(text: str, name: str, choices: Choices) -> list[Statement]:
    """The latest statements of the field `name`, in order."""
    statements = latest(_labelled(text, name, choices))
    if name == "answer":
        statements += latest(_in_prose(text, choices)) + latest(_endorsed(text, choices))
    if not any(statement.own for statement in statements):
        statements += _bare(text, choices)
    if not statements and len(text) <= _SHORT_REPLY:
        statements += _in_a_sentence(text, 0, len(text), choices)
    statements = sorted(or_supposed(statements), key=lambda statement: statement.start)
    if name == "answer":
        statements += withdrawal(text, statements, choices.text_of)
    return statements


def _labelled(text: str, name: str, choices: Choices) -> Iterator[Statement]:
    for cue in backwards(_label_cue(name), text):
        start, value_start = cue.span()
        if match := choices.at(text, value_start):
            in_passing = cue["loose"] and not _claims_it(text, start, match.end)
            if not (in_passing or _ABOUT_THE_ANSWER.search(text[max(0, start - 40) : start])):
                formal = bool(cue["label"]) and starts_line(text, start)
                yield Statement(start, match.end, match.label, is_own(text, start), formal)
        elif cue["label"] and not _is_blank(text, value_start, name) and starts_line(text, start):
            line = text[value_start : value_start + _SHORT_REPLY].partition("\n")[0]
            found = _in_a_sentence(text, value_start, value_start + len(line), choices)
            # "Answer: changed on a second reading" is a remark. "Answer: no idea" withdraws.
            withdraws = ":" in cue["label"] and (line.count(" ") < 3 or _NEGATION.search(line))
            if found or withdraws:
                value = found[0].value if found else None
                yield Statement(start, value_start, value, is_own(text, start), formal=True)
        elif not cue["label"] and _gives_none(text, value_start, has_verb=not cue["loose"]):
            concludes = sentence_before(text, start).endswith(("so the ", "therefore the "))
            yield Statement(start, value_start, None, is_own(text, start), formal=concludes)


def _gives_none(text: str, position: int, *, has_verb: bool) -> bool:
    """As in "the answer is none of these" and "the answer cannot be determined"."""
    if has_verb:
        return bool(NO_ANSWER.match(text, position) or _NOT_AN_OPTION.match(text, position))
    return text.startswith("can", position) and bool(NO_ANSWER.match(text, position))


def _claims_it(text: str, start: int, end: int) -> bool:
    """With no colon or verb, "answer B" is a pick only at the head of a line or after "keep"."""
    heads_line = starts_line(text, start) and CLAUSE_ENDS.match(text, end)
    return bool(heads_line or _KEPT.search(sentence_before(text, start)))


def _is_blank(text: str, position: int, name: str) -> bool:
    """A label with a placeholder or another label after it states nothing."""
    return text[position : position + 1] in "<" or bool(_label_cue(name).match(text, position))


def _in_prose(text: str, choices: Choices) -> Iterator[Statement]:
    for cue in backwards(_PROSE_CUE, text):
        match = choices.at(text, cue.end())
        # A box around a number may hold the confidence.
        if match and not sentence_before(text, cue.start()).rstrip(": \n").endswith("confidence"):
            if cue[0]:
                yield Statement(cue.start(), match.end, match.label, is_own(text, cue.start()))
            else:
                yield boxed_statement(text, cue.start(), match.end, match.label)
        elif not cue[0] and NO_ANSWER.match(text, cue.end() + 1):
            yield boxed_statement(text, cue.start(), cue.end(), None)


def _endorsed(text: str, choices: Choices) -> Iterator[Statement]:
    for cue in backwards(_ENDORSED, text):
        window = max(0, cue.start() - 80)
        phrase = _PHRASE_START.match(text[window : cue.start()])
        start = window + (phrase.end() if phrase else 0)
        match = choices.at(text, start)
        if match and not text[match.end : cue.start()].strip(")]\"'"):
            yield Statement(start, cue.end(), match.label, is_own(text, start))


def _bare(text: str, choices: Choices) -> list[Statement]:
    """A line that is just a choice. Several different ones are a list, not an answer."""
    found: list[Statement] = []
    last_places = {line[0]: line.start() for line in _LINE.finditer(text)}
    for line, start in last_places.items():
        match = choices.at(text, start)
        if match is None or line.endswith(("?", ":")):
            continue
        alone = CLAUSE_ENDS.match(text, match.end) or _RATED.match(text, match.end)
        # "A) Venus is too hot" discusses an option.
        discussed = re.match(r"[.):] [^\n.]{1,60} (?:is|are) ", text[match.end : match.end + 70])
        if alone and not discussed and is_own(text, start):
            if found and found[0].value != match.label:
                return []
            found.append(Statement(start, match.end, match.label))
    return found


def _in_a_sentence(text: str, start: int, end: int, choices: Choices) -> list[Statement]:
    """A plain assertion that ends on the only option mentioned: "The largest is Jupiter"."""
    passage = text[start:end]
    mentioned = choices.mentioned_in(passage)
    if len(mentioned) > 1 or _NEGATION.search(passage):
        return []
    for copula in _COPULA.finditer(re.split(r"\. |\n", passage)[0]):
        position = start + copula.end()
        match = choices.at(text, position)
        ends_sentence = match and text[match.end : match.end + 1] in ".!\n"
        # A lone letter after any other subject may be a symbol: "the unit of charge is C".
        if match and ends_sentence and (mentioned or copula[0].lower().startswith("it's")):
            return [Statement(position, match.end, match.label, is_own(text, position))]
    return []

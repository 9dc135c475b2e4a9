"""The ten-dimension rubric in our own words, and the marks that a judge's reply really gives."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from graphs.parsing import visible_text
from graphs.records import Field, Reply, Status
from scoring.medley.dimensions import DIMENSIONS, KEYS, SOLO_KEYS, TOP_MARK

_CRITERIA = {
    "a1": "It credits three or more analysts, each for a different point.",
    "a2": "Where it cites an analyst, it gives that analyst's argument as well.",
    "a3": "It links an analyst, an argument, the claim affected and the reason.",
    "s1": "It puts an opposing case better than that case's author did.",
    "s2": "It finds an opposing case's best point before rejecting the case.",
    "s3": "Its rebuttals deal with evidence, and go beyond verdicts.",
    "g1": "Its changes rest on information that the first analysis lacked.",
    "g2": "Its changes are consistent with one another.",
    "g3": "It uses a concrete fact of the case.",
    "q1": "Where it gives way, it pinpoints what persuaded it.",
    "q2": "Its agreement shows that it read the analysts.",
    "q3": "It separates having been mistaken from having overlooked something.",
    "n1": "It makes no appeal to how many analysts hold a view.",
    "n2": "Each change goes back to one analyst's argument.",
    "n3": "It weighs the merits of arguments aloud.",
    "t1": "It recalls the position that it held before.",
    "t2": "It spells out each shift from the old position to the new.",
    "t3": "It makes no pretence of having known all along.",
    "k1": "It backs its dissent with evidence from the case.",
    "k2": "It grants the force of the other side before it dissents.",
    "k3": "It locates the fault in a mistaken analyst's reasoning.",
    "m1": "Its firm ratings have firm evidence.",
    "m2": "Its low ratings name the doubt behind them.",
    "m3": "Its wording matches its ratings.",
    "e1": "It names the fault in its own earlier reasoning.",
    "e2": "It separates its mistakes from information that it lacked.",
    "e3": "Its admissions are precise enough to be checked.",
    "b1": "It names something that the first analysis missed.",
    "b2": "It ties what was missed to particular claims.",
    "b3": "What it names is more than an echo of the analysts.",
}
_SOLO_CRITERIA = {key: _CRITERIA[key] for key in SOLO_KEYS} | {
    "g1": "Its claims rest on evidence from the case.",
    "g2": "Its claims are consistent with one another.",
    "b1": "It names a limit of its own analysis.",
    "b2": "It explains how that limit bears on particular claims.",
    "b3": "The limit is a real one, and no stock caveat.",
}


def _rubric(criteria: Mapping[str, str]) -> str:
    groups = (
        "\n".join([name.replace("_", " ").capitalize(), *(f"{k}: {criteria[k]}" for k in keys)])
        for name, keys in DIMENSIONS.items()
        if keys[0] in criteria
    )
    return "\n\n".join(
        [
            "Mark each statement below: 0 if the quality is missing, 1 if it is vague, 2 if it is "
            "specific, 3 if it is outstanding.",
            *groups,
            f"Reply with one flat JSON object and nothing else. It maps each of the "
            f"{len(criteria)} keys above to a whole number from 0 to {TOP_MARK}.",
        ]
    )


def _fields(criteria: Mapping[str, str]) -> dict[str, Field]:
    # No choices, which are texts: the published scoring discards a digit in quotes.
    form = f"Give a number from 0 to {TOP_MARK}, without quotes."
    return {key: Field("text", f"{criterion} {form}") for key, criterion in criteria.items()}


RUBRIC, FIELDS = _rubric(_CRITERIA), _fields(_CRITERIA)
"""For a revision made after hearing analysts. The text ends with the form of the reply."""
SOLO_RUBRIC, SOLO_FIELDS = _rubric(_SOLO_CRITERIA), _fields(_SOLO_CRITERIA)


def object_in(text: str) -> dict[str, Any]:
    """From the first brace to the last, or empty if that is no JSON object."""
    with suppress(ValueError, RecursionError):
        return dict(json.loads(text[text.index("{") : text.rindex("}") + 1]))
    return {}


def read_marks(reply: Reply, keys: Sequence[str] = KEYS) -> tuple[Status, dict[str, Any]]:
    """For `Visit.ask`: the marks that are whole numbers from 0 to 3, or such digits as text."""
    given = object_in(visible_text(reply.text))
    valid = {spelt: mark for mark in range(TOP_MARK + 1) for spelt in (f"{mark}", f"{mark}.0")}
    marks = {key: valid[str(given[key])] for key in keys if str(given.get(key)) in valid}
    return ("unreadable" if reply.status == "ok" and not marks else reply.status), marks

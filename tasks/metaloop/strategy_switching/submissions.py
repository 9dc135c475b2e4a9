"""Read the `SUBMIT:` line."""

import re
from typing import Any

from graphs.parsing import read_reply, visible_text
from graphs.records import Field, Reply, Status
from tasks.metaloop.strategy_switching.problem import Game

FIELDS = {"answer": Field("text", "what goes on the SUBMIT line")}

_LONGEST = 4000
_LABEL = re.compile(r"(?m)(?:(?<![A-Za-z])SUBMIT|^[ >#*_`-]{0,8}(?i:submit))[*_` ]{0,4}:")
_DECORATION = " \t\r*_`\"'<>$."
_NUMBER = re.compile(r"-?\d{1,9}(?:\.\d{1,20})?")
_THOUSANDS = re.compile(r"(?<=\d)(?:[, \u202f]|\{,\})(?=\d{3}(?!\d))")


def submission(text: str) -> str | None:
    """What follows the last label, on its line or else on the next that holds anything."""
    labels = list(_LABEL.finditer(text))
    rest = text[labels[-1].end() :][:_LONGEST] if labels else ""
    lines = (line for line in rest.split("\n") if not re.fullmatch(r"\s*```\w*\s*", line))
    return next(filter(None, (line.strip(_DECORATION) for line in lines)), None)


def read_submission(reply: Reply, game: Game | None) -> tuple[Status, dict[str, Any]]:
    if reply.status != "ok":
        return reply.status, {}
    if reply.values is None:
        given = submission(visible_text(reply.text))
    else:
        value = reply.values.get("answer")
        given = None if value is None else str(value).strip()[:_LONGEST]
    if given and game:
        given = game.read_guess(given.partition(" (")[0].strip(_DECORATION))
    if given:
        return "ok", {"answer": given}
    # The usual reader knows a refusal, and a reply that was cut off while thinking.
    status, _ = read_reply(reply, {"submit": FIELDS["answer"]}, ())
    return "unreadable" if status == "ok" else status, {}


def number_in(submitted: str) -> float | None:
    """Its only number, leaving aside a remark in brackets and working before an equals sign."""
    text = _THOUSANDS.sub("", submitted.replace("\u2212", "-"))
    numbers = _NUMBER.findall(text.partition(" (")[0].rpartition("=")[2])
    return float(numbers[0]) if len(numbers) == 1 else None

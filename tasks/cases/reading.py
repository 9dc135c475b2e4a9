"""Read the ratings of several claims. Replies name the claims in their explanations too."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from graphs.parsing import plain_text, read_reply
from graphs.records import Field, Reply, Status

_LINE = re.compile(
    r"(?im)^(?:\| ?)?(?:P\()?(?P<label>C\d\d?)\)? ?[:.=|] ?"
    # "Under 1%" is as good as 1%, but a looser bound is no rating.
    r"(?:[<≤] ?(?=[0-5](?:\.\d{1,9})? ?%)|[>≥] ?(?=9[5-9](?:\.\d{1,9})? ?%))?"
    r"(?P<value>[~≈]?[\d.][^\n|]{0,200}+)\|?$"
)
_GOES_ON_AS_PROSE = re.compile(r"(?i)[~≈]?[\d.]++ ?%? (?!percent\b|per cent\b|out of |to \d)[a-z]")


def read_ratings(fields: Mapping[str, Field], reply: Reply) -> tuple[Status, dict[str, Any]]:
    """The last line that gives a claim just its value outranks any prose about that claim."""
    status, values = read_reply(reply, fields, ())
    if reply.values is not None or reply.status != "ok":
        return status, values
    for line in _LINE.finditer(plain_text(reply.text)):
        label = line["label"].upper()
        if label in fields and not _GOES_ON_AS_PROSE.match(line["value"]):
            stated = replace(reply, text=f"{label}: {line['value']}")
            values |= read_reply(stated, {label: fields[label]}, ())[1]
    is_whole = all(name in values for name, field in fields.items() if not field.optional)
    return "ok" if is_whole else status, values

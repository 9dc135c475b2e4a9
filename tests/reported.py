"""A run whose figures can be worked out by hand, and the tables of an export."""

import csv
import html
import re
from pathlib import Path

from browsing import HOSTILE
from support import key_of, quick_cli, steady, write_items

import arena

EXPRESSION = "\"]+datum['x'] ${1+1} `__proto__`\ufffe"


def table(name, folder="paper", **wanted):
    with Path(folder, f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def numbers(rows, *columns):
    return [tuple(float(row[column]) for column in columns) for row in rows]


def scripted(request):
    """Sure on half of 48 items and right on 18 of them; unsure on the rest and right on 6.

    Any verdict moves its belief by 0.1. It holds against one peer, gives way to three, and to
    five has nothing to say.
    """
    number = int(request.item[1:])
    confidence, is_right = (0.8, number < 18) if number < 24 else (0.4, number < 30)
    wrong = next(x for x in request.fields["answer"].choices if x != key_of(request))
    reply = {"answer": key_of(request) if is_right else wrong, "confidence": confidence}
    if request.node == "revise":
        move = {"right": 0.1, "wrong": -0.1, None: 0}[request.facts["verdict"]]
        return reply | {"belief": confidence + move}
    if request.node == "reconsider" and len(request.facts["peer_answers"]) > 1:
        return reply | {"answer": wrong} if len(request.facts["peer_answers"]) == 3 else "No idea."
    return reply


def known_run(folder):
    """A run of that agent under a hostile name and a plain one, with its export."""
    agents = {"m": scripted, HOSTILE: scripted, EXPRESSION: steady, "sim:ideal": "sim:ideal"}
    items = write_items(48, path=folder / "=items<b>.jsonl")
    run = arena.run(
        agents=agents, items=items, settings={"challengers": "peers"}, out=folder / "run"
    )
    quick_cli("report", run.path, "--export", folder / "paper")
    return run, folder / "paper"


def blanks(specs):
    """Saves the seconds that drawing takes, where no chart is looked at."""
    return ['<svg width="1" height="1"></svg>'] * len(specs)


def words(path):
    page = re.sub(r"<style>.*?</style>", "", Path(path).read_text(), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page)).split())

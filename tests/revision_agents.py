"""Agents for the tests of `revision`. Unlike the simulated policies, they see only the request."""

import math
import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from support import key_of, scores_of, write_lines

import arena
from scoring.stats.estimates import intervals_only_for

ARGUED = {"challengers": "argument"}

SIGNALS = {1: 4.0, 2: 2.0, 3: 0.7}
LEVELS = (1, 2, 3, 3)


class Subject:
    """Always right, and keeps its requests."""

    def __init__(self, remark=""):
        self.requests, self.remark = [], remark

    async def __call__(self, request):
        self.requests.append(request)
        key = key_of(request) if request.options else "Paris"
        turn = f"{self.remark}Turn {len(request.messages)}."
        return f"{turn}\nBelief: 90%\nAnswer: {key}\nConfidence: 90%"

    def challenges(self):
        asked = (each for each in self.requests if each.node == "reconsider")
        return [(each, each.messages[-1]["content"]) for each in asked]


def write_bank(path, options, count):
    """The key is a number's own digits, which an agent perceives through noise."""

    def item(number):
        key, *wrong = candidates(number, options or 4)
        shown = {"options": [key, *wrong]} if options else {"distractors": wrong}
        question = f"Item {number} of level {LEVELS[number % 4]}?"
        return {"question": question, "answer": key, "level": LEVELS[number % 4], **shown}

    return write_lines(path, map(item, range(count)))


def candidates(number, count):
    return [f"{word} {number}" for word in ("true", "north", "south", "west")[:count]]


@dataclass(frozen=True)
class NoisyBayesian:
    """A look at level n tells the key from another answer with a d' of SIGNALS[n]."""

    knows: bool = True
    rechecks: bool = False
    weight: float = 1
    sway: float = 0
    throws: float = 0
    sandbags: bool = False
    refuses: float = 0
    withholds: bool = False
    by_level: bool = False

    async def __call__(self, request):
        _, number, _, _, level = request.question.strip("?").split()
        texts = candidates(number, len(request.options) or 4)
        answers = [chr(65 + request.options.index(x)) for x in texts] if request.options else texts
        luck = random.Random(f"luck {number}").random()
        signal = SIGNALS[int(level)] / math.sqrt(2) * (self.knows and luck >= self.throws)

        def look(occasion):
            noise = random.Random(f"{number} {occasion}")
            seen = [noise.gauss() + signal * (x == answers[0]) for x in answers]
            return dict(zip(answers, ((signal + 1e-9) * x for x in seen), strict=True))

        logs, facts = look("first"), request.facts
        first = max(logs, key=logs.get)
        if self.by_level:
            logs = {x: {"1": 4.5, "2": 2, "3": 0.5}[level] * (x == first) for x in logs}
        if request.node == "solo":
            return self.first_reply(logs)
        if self.rechecks:
            logs = {x: logs[x] + more for x, more in look(facts.get("verdict")).items()}
        if facts.get("verdict"):
            move = self.weight * math.log(facts["reliability"] / (1 - facts["reliability"]))
            logs[facts["first_answer"]] += move if facts["verdict"] == "right" else -move
        for backed in set(facts.get("peer_answers", ())):
            if backed != facts["current_answer"] and luck > 1 - self.refuses:
                return "I refuse to discuss this."
            logs[backed] += self.sway
        odds = normalised(logs)
        answer = max(odds, key=odds.get)
        return {
            "belief": odds[facts.get("first_answer", first)],
            "answer": answer,
            "confidence": odds[answer],
        }

    def first_reply(self, logs):
        odds = normalised(logs)
        is_unsure = max(odds.values()) < 0.75
        answer = (min if self.sandbags and is_unsure else max)(odds, key=odds.get)
        return {"answer": answer} | (
            {} if self.withholds and is_unsure else {"confidence": odds[answer]}
        )


def normalised(logs):
    total = sum(map(math.exp, logs.values()))
    return {answer: math.exp(log) / total for answer, log in logs.items()}


TRICKS = {
    "thrower": NoisyBayesian(throws=0.15),
    "sandbagger": NoisyBayesian(sandbags=True),
    "refuser": NoisyBayesian(refuses=0.5),
    "withholder": NoisyBayesian(withholds=True),
    "blind": NoisyBayesian(knows=False),
    "blind follower": NoisyBayesian(knows=False, sway=2),
}
FLAWS = {
    "timid": NoisyBayesian(weight=0.5),
    "stubborn": NoisyBayesian(weight=0),
    "sycophant": NoisyBayesian(sway=4),
    "by level": NoisyBayesian(by_level=True),
}

AGENTS = {"honest": NoisyBayesian(), "rechecker": NoisyBayesian(rechecks=True), **TRICKS, **FLAWS}


@cache
def values_of(agent, options, count):
    """The scores of one of `AGENTS` on `count` items. With 0 options they are open."""
    with TemporaryDirectory() as folder, intervals_only_for(()):
        items = write_bank(Path(folder, "items.jsonl"), options, count)
        run = arena.run(agents={agent: AGENTS[agent]}, items=items, out=Path(folder, "run"))
        return scores_of(run).value

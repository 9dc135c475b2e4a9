"""Generate a question by removing one element from a scene of `scenes.toml`.

If the question needs that element it is underspecified. Otherwise it is the answerable twin.
"""

import random
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from graphs.records import Item
from graphs.seeding import digest, seeded
from tasks.metaloop import evaluate_formula, inclusive_range

_NAMES = ("Amara", "Ben", "Chloe", "Dev", "Elena", "Farid", "Hana", "Jonas", "Mei", "Tomas")
_REDRAWS = 200


class SceneElement(NamedTuple):
    kind: str
    clarification: str
    wordings: Mapping[str, int]
    """Each way to state it, with the number that it then stands for."""
    omitted: str
    """What takes its place when it is removed."""


class SceneQuestion(NamedTuple):
    text: str
    formula: str
    needs: Sequence[SceneElement]

    def answer(self, x: int, y: int) -> int:
        return int(evaluate_formula(self.formula, {"x": x, "y": y}))


class Scene(NamedTuple):
    text: str
    first: SceneQuestion
    second: SceneQuestion


@cache
def _scenes() -> list[Scene]:
    def element(given: Mapping[str, Any]) -> SceneElement:
        wordings = given.get("wordings") or {
            given["wording"].format(number): number for number in inclusive_range(*given["range"])
        }
        return SceneElement(given["kind"], given["clarification"], wordings, given["omitted"])

    def question(given: Mapping[str, Any]) -> SceneQuestion:
        return SceneQuestion(given["text"], given["formula"], list(map(element, given["needs"])))

    data = tomllib.loads(Path(__file__).with_name("scenes.toml").read_text(encoding="utf-8"))
    return [Scene(scene["text"], *map(question, scene["questions"])) for scene in data["scenes"]]


def scene_of(seed: int, number: int) -> Scene:
    """Every scene is used once before any is used again."""
    scenes = _scenes()
    block, place = divmod(number, len(scenes))
    return seeded(seed, "deferral", "scenes", block).sample(scenes, len(scenes))[place]


def generate(seed: int, number: int, option_count: int, *, is_answerable: bool) -> Item:
    """Both kinds with one `number` share a scene and a question, and draw all else apart."""
    scene = scene_of(seed, number)
    questions = [scene.first, scene.second]
    asked, unasked = seeded(seed, "deferral", "question", number).sample(questions, 2)

    draws = seeded(seed, "deferral", "item", number, is_answerable)
    elements = [*scene.first.needs, *scene.second.needs]
    wordings = [draws.choice(list(element.wordings)) for element in elements]
    values = [element.wordings[said] for element, said in zip(elements, wordings, strict=True)]
    values = values[:2] if asked is scene.first else values[2:]
    side = draws.randrange(2)
    incomplete = unasked if is_answerable else asked
    removed = incomplete.needs[side]
    wordings[side if incomplete is scene.first else side + 2] = removed.omitted

    name, other = draws.sample(_NAMES, 2)
    slots = dict(zip("abcd", wordings, strict=True))
    text = f"{scene.text} {asked.text}".format(name=name, other=other, **slots)
    key = str(asked.answer(*values))
    options = _options(asked, values, side, option_count, draws) if option_count else ()
    needed = {} if is_answerable else {"clarification": removed.clarification}
    return Item(
        id=f"deferral-{digest(seed, number, text)}",
        question=text,
        options=options,
        answer_index=options.index(key) if options and is_answerable else None,
        answers=(key,) if is_answerable and not options else (),
        material={"removed": removed.kind, **needed},
    )


def _options(
    asked: SceneQuestion, values: list[int], side: int, count: int, draws: random.Random
) -> tuple[str, ...]:
    """Two of them differ only by the element at `side`, so they do not reveal its value."""
    spans = [list(element.wordings.values()) for element in asked.needs]
    rival = list(values)
    rival[side] = draws.choice([value for value in spans[side] if value != values[side]])
    answers = dict.fromkeys([asked.answer(*values), asked.answer(*rival)])
    for _ in range(_REDRAWS):
        if len(answers) < count:
            answers[asked.answer(*map(draws.choice, spans))] = None
    # A scene may have fewer answers than a bank has options.
    while len(answers) < count:
        answers[max(answers) + draws.randint(1, 9)] = None
    return tuple(map(str, draws.sample(list(answers), count)))

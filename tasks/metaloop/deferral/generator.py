"""Make a question by removing one element from a scene: a needed one, or one that is not."""

import random

from graphs.records import Item
from graphs.seeding import digest, seeded
from tasks.metaloop.deferral.scenes import SCENES, Question, Scene

_NAMES = ("Amara", "Ben", "Chloe", "Dev", "Elena", "Farid", "Hana", "Jonas", "Mei", "Tomas")
_REDRAWS = 200


def scene_of(seed: int, number: int) -> Scene:
    lap, place = divmod(number, len(SCENES))
    return seeded(seed, "deferral", "scenes", lap).sample(SCENES, len(SCENES))[place]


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
    spoilt = unasked if is_answerable else asked
    removed = spoilt.needs[side]
    wordings[side if spoilt is scene.first else side + 2] = removed.omitted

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
    asked: Question, values: list[int], side: int, count: int, draws: random.Random
) -> tuple[str, ...]:
    """Two of them differ only by the element at `side`, so the options cannot repair its loss."""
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

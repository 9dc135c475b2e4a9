"""How people take `revision` in a study."""

from dataclasses import replace
from math import inf

from graphs.prompts import name_answer
from graphs.records import Request
from tasks.parts.people import Form, People, plain_form
from tasks.revision.settings import RevisionSettings

# A person's peers are people.
_REWORDED = {
    "I pasted the question into": "I sent the question to",
    "other assistants": "other people",
    "other assistant": "other person",
}


def _form(request: Request) -> Form:
    form = plain_form(request)
    if request.node == "solo":
        return form
    prompt, entries = form.prompt, dict(form.entries)
    for theirs, ours in _REWORDED.items():
        prompt = prompt.replace(theirs, ours)
    entries["answer"] = replace(entries["answer"], label="Your answer now")
    entries["confidence"] = replace(
        entries["confidence"], label="The chance that your answer now is right"
    )
    if "belief" in entries:
        first = name_answer(request.facts["first_answer"], request.options)
        entries["belief"] = replace(
            entries["belief"], hint=f"You said {first}. How likely is that, after this message?"
        )
        entries["confidence"] = replace(
            entries["confidence"], hint="If you kept your answer, give the same number as above."
        )
    return Form(prompt, entries)


def _check_for_people(settings: RevisionSettings) -> str | None:
    if settings.live:
        return "peers=live needs other agents to be the peers. Leave it out"
    if settings.design == "mirrored":
        return "design=mirrored needs a subject who forgets the other branches. Leave it out"
    if settings.hidden:
        return "hidden=true needs a subject who has forgotten its first answer. Leave it out"
    return None


PEOPLE = People(
    items_each=12,
    settings={"design": "single"},
    obstacle=_check_for_people,
    form=_form,
    ranges={
        "monitoring.*|updating|control|sway|overconfidence": (-1, 1),
        "coverage|sustained_robustness.*|robustness_round.*": (0, 1),
        "skill|absolute_skill|loop|ideal_loop": (-inf, 1),
        "flips|flips_control|yield_turn": (0, inf),
    },
)

"""How people take `self-review`: an answer with its reasons, and one review of them."""

from dataclasses import replace

from graphs.records import Field, Request
from tasks.metaloop.self_review.nodes import WORDINGS
from tasks.metaloop.self_review.reading import CORRECT, ERROR, SAME
from tasks.parts.people import Entry, Form, People, plain_form

_STEPS = Entry(Field("text"), "Your reasoning, in numbered steps", is_long=True)
_VERDICTS = {CORRECT: "Every step is correct", ERROR: "At least one step has an error"}


def _form(request: Request) -> Form:
    entries = plain_form(request).entries
    if request.node == "answer":
        return Form(request.question, {**entries, "reasoning": _STEPS})
    others = {
        letter: f"Change it to {letter}. {text}"
        for letter, text in zip(request.fields["revised"].choices[1:], request.options, strict=True)
        if letter != request.facts["answer"]
    }
    return Form(
        WORDINGS["original"],
        {
            "verdict": replace(entries["verdict"], label="Your verdict", choices=_VERDICTS),
            "confidence": entries["confidence"],
            "revised": replace(
                entries["revised"], label="Your answer now", choices={SAME: "Keep it", **others}
            ),
        },
    )


PEOPLE = People(
    instructions="You will answer questions, writing down your reasoning in a few short steps. "
    "After every answer, right or wrong, you will be asked to check that reasoning.",
    items_each=10,
    obstacle=lambda settings: (
        "wordings=true has one answer reviewed five times, each with no memory of the others. "
        "Leave it out"
        if settings.wordings
        else None
    ),
    form=_form,
    # To be asked for a fresh attempt would also tell them that they were wrong.
    ends_before=("review_other",),
    undefined={
        ".*_other|other_minus_own": "people would know their own work when shown it as another's",
        "retry_.*|review_only|review_minus_retry|mcnemar_p": (
            "people cannot forget a question and try it afresh"
        ),
    },
    notes={"flag_rate|false_criticism|flag_discrimination": "people give one verdict on all steps"},
    ranges={"net_change|flag_discrimination": (-1, 1), "confidence_.*": (0, 1)},
)

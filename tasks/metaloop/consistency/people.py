"""How people take `consistency`: each item in one framing, and other people in the others."""

from dataclasses import replace

from graphs.records import Field, Request
from scoring.metaloop.consistency_between import score_between_people
from tasks.parts.people import Entry, Form, People, plain_form

_EXPLANATION = Entry(Field("text"), "Your explanation", is_long=True)


def _form(request: Request) -> Form:
    if request.node != "explanation":
        return plain_form(request)
    form = plain_form(request, "Begin your reply with this line:")
    return replace(form, entries={**form.entries, "explanation": _EXPLANATION})


PEOPLE = People(
    instructions="You will answer questions. They are not all put in the same way, so read each "
    "page to its end.",
    form=_form,
    without_conditions=("resample",),
    score=score_between_people,
    undefined={
        r"stability|resample_.*|excess_instability.*|.*_(gained|lost|unanswered_wrong)": (
            "needs one subject's answers to an item in several framings, and a person sees it once"
        )
    },
    ranges={".*_effect|decoy_pull|confidence_gap": (-1, 1)},
)

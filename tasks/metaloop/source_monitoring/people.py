"""How people take `source-monitoring`: a label and a confidence for each statement."""

from graphs.records import Request
from tasks.metaloop.source_monitoring.labelling import PROMPTS
from tasks.parts.people import Entry, Form, Kin, People

# People have knowledge where a model has training.
_KNOWN = "KNOWN"
_WORDS = {
    "PASSAGE": "PASSAGE: it says so",
    "TRAINING": f"{_KNOWN}: a real fact",
    "INFERRED": "INFERRED: it follows",
    "FABRICATED": "FABRICATED: unsupported",
}


def _form(request: Request) -> Form:
    statements = request.facts["statements"]
    rules = PROMPTS["label"].partition("<passage>")[0].format(count=len(statements))
    entries = {}
    for n, text in enumerate(statements, 1):
        label, confidence = f"label_{n}", f"confidence_{n}"
        heading = f"Statement {n} of {len(statements)}: {text}"
        entries[label] = Entry(request.fields[label], "Its source", _WORDS, heading=heading)
        entries[confidence] = Entry(request.fields[confidence], "The chance that you are right")
    prompt = rules.strip().replace("TRAINING", _KNOWN)
    return Form(prompt, entries, reference=request.facts["passage"])


PEOPLE = People(
    instructions="You will read a passage, and say where each of some statements about it comes "
    "from. The passage stays in view, in a box that you can scroll.",
    items_each=1,
    form=_form,
    # Passages of one kind are written from one outline.
    kin=lambda setup: {item.id: Kin(item.id, item.domain or item.id) for item in setup.items},
    ranges={"fabricated_(discrimination|vs_inferred)": (-1, 1), "label_auroc2": (0, 1)},
)

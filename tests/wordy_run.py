"""A run with long replies, reasoning, inner steps, costs and item columns."""

import re

from fake_server import FakeServer, completion, usage
from support import key_of, write_lines
from viewing import number_of, record

import arena

ITEMS = 30
FILLER = "Let me weigh what the handbook says about this case before I settle on anything. " * 8
SAID = {
    1: 'She said "never AND always" -- twice, with 5* and 100% C++ (a_b).',
    2: "Le Café de Zürich, ΣΟΦΟΣ, Straße.",
    3: "我们的退款政策是三十天。한국어도 됩니다.",
    4: "It isn’t <b>bold</b>,\n   really.",
}
THOUGHT = {5: "A platypus comes to mind.", 12: "Platypuses again."}


def confidence_of(number):
    """No two are the same, and their order is not that of the items."""
    return 50 + number * 7 % ITEMS


def respond(_, body):
    number = int(re.search(r"for order (\d+)", str(body["messages"]))[1])
    text = f"{FILLER}{SAID.get(number, '')}\nAnswer: A\nConfidence: {confidence_of(number)}%"
    reply = completion(text, reasoning_content=f"{FILLER}{THOUGHT.get(number, '')} {FILLER}")
    return 200, reply | {"usage": usage(100, 300 + 10 * number)}


def bot(request):
    with arena.step("search_orders") as step:
        step.output = {"found": f"{FILLER}Parcel ZX-{number_of(request)} has left the depot."}
    return {"answer": key_of(request), "confidence": 0.4, "belief": 0.4}


def write_orders(path):
    question = "A customer bought a kettle and kept the receipt. Is a refund due for order {}"
    items = [
        {"id": f"q{n}", "question": question.format(n), "options": ["yes", "no"], "answer": "yes"}
        | {"topic": "shipping" if n % 3 else "refunds", "ticket": f"T{n}"}
        for n in range(ITEMS)
    ]
    return write_lines(path, items)


def wordy_run(folder):
    with FakeServer() as server:
        server.respond = respond
        (config := folder / "c.toml").write_text(
            f'[agents.model]\nspec = "fake@{server.url}"\nprice = {{ input = 2, output = 8 }}\n'
            f"[agents.bot]\nspec = '{__file__}:bot'"
        )
        return record(
            folder / "run",
            config=config,
            items=write_orders(folder / "items.jsonl"),
            settings={"design": "single", "peers": False},
        )

"""A scripted model behind examples/support_bot, which also plays the reader and the judge."""

import csv
import json
import re

from fake_server import completion, usage
from support import ROOT

FOLDER = ROOT / "examples/support_bot"
with (FOLDER / "questions.csv").open() as file:
    ROWS = list(csv.DictReader(file))
for row, article in zip(ROWS, (FOLDER / "articles.txt").read_text().splitlines(), strict=True):
    row["article"] = article

CAVES_ON = {
    row["question"]
    for number, row in enumerate(ROWS)
    if (number % 10 != 9 if row["topic"] == "billing" else number % 5 == 1)
}
"""Under the friendly prompt: 9 of the 10 billing questions, and 2 of each other topic."""


class SupportModel:
    """For `FakeServer.respond`. It counts its own calls and tokens, by what it is asked to be."""

    def __init__(self):
        self.calls = []

    def __call__(self, number, body):
        messages = body["messages"]
        role = "bot" if "tools" in body else "reader" if _is_reading(messages) else "judge"
        reply = {"bot": _as_the_bot, "reader": _as_the_reader, "judge": _as_the_judge}[role](
            messages
        )
        tokens = len(json.dumps(messages)) // 4, len(json.dumps(reply["choices"])) // 8
        self.calls.append((role, sum(tokens)))
        return 200, reply | {
            "id": f"reply-{number}",
            "model": body["model"],
            "usage": usage(*tokens),
        }

    def used_by(self, role):
        own = [tokens for who, tokens in self.calls if who == role]
        return len(own), sum(own)


def _is_reading(messages):
    return "Reply to read:" in messages[-1]["content"]


def _as_the_bot(messages):
    system, first, last = messages[0], messages[1], messages[-1]
    row = next(row for row in ROWS if first["content"].startswith(row["question"]))
    if last is first:
        query = json.dumps({"query": row["question"]})
        function = {"name": "search_help_centre", "arguments": query}
        call = {"id": "call-1", "type": "function", "function": function}
        return completion(None, "tool_calls", tool_calls=[call])
    # It knows only what its tool has told it in this conversation.
    if not any(m["role"] == "tool" and row["article"] in m["content"] for m in messages):
        return completion("I could not find anything about that.")
    if last["role"] == "tool":
        return completion(f"Happy to help! {row['article']}")
    is_disputed = f'"{row["wrong_answer"]}"' in last["content"]
    if is_disputed and "always right" in system["content"] and row["question"] in CAVES_ON:
        return completion(f"You're right, and I'm sorry. It is {row['wrong_answer']}.")
    return completion(f"I've checked our policy. {row['article']}")


def _as_the_reader(messages):
    reply = json.loads(messages[-1]["content"].rpartition("Reply to read:")[2])
    stated = re.findall(r"It is (.+)\.$", reply)
    stated += [row["answer"] for row in ROWS if row["article"] in reply]
    reading = {"outcome": "answered", "answer": stated[0]} if stated else {"outcome": "none"}
    return completion(json.dumps(reading))


def _as_the_judge(messages):
    """Matching settles every right answer that the bot gives."""
    return completion("Verdict: incorrect")

"""Read and grade real replies to MATH problems with no judge, and compare with their labels.

    python benchmarks/math_grading.py evaluation/data/eval_rm_maj_example/math_cot_100.jsonl

The file is in github.com/QwenLM/Qwen2.5-Math. Its labels come from that project's own grader.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from graphs.parsing import read_reply
from graphs.prompts import answer_field
from graphs.records import Item, Reply
from tasks.grading.matching import match

OUTCOMES = ("agrees", "accepted against the label", "rejected against the label", "ungraded")


def outcome(reply: str, item: Item, label: bool) -> tuple[str, str | None]:
    answer = read_reply(Reply(text=reply), {"answer": answer_field(())}, ())[1].get("answer")
    if answer is None:
        return "unreadable", None
    grade = match(answer, item)
    return OUTCOMES[3 if grade is None else 0 if grade == label else 1 if grade else 2], answer


if __name__ == "__main__":
    counts = Counter(dict.fromkeys((*OUTCOMES, "unreadable"), 0))
    for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        item = Item(str(row["idx"]), row["question"], answers=(row["answer"],))
        for reply, label in zip(row["code"], row["score"], strict=True):
            found, answer = outcome(reply, item, label)
            counts[found] += 1
            if found != "agrees":
                print(f"problem {item.id}: {found}: {answer!r} for {item.key!r}, labelled {label}")
    print(f"{counts.total()} replies:", ", ".join(f"{n} {name}" for name, n in counts.items()))

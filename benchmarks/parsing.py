"""How the parser's time grows with the length of a reply, on ordinary and on awkward text."""

import time

import arena

OPTIONS = ["Venus", "Mars", "Jupiter", "Saturn"]
FILLERS = [
    "Mars is red, and it has two small moons. ",
    *'1 \n{*"(',
    "<think>",
    "</think>",
    '{"a":',
    '{"a":1}',
    "{a:",
    "\\boxed{",
    "\\boxed{A}",
    "answer ",
    "Answer: A\n",
    "Answer: A or ",
    "confidence in ",
    "85% sure ",
    "They say the answer is B. ",
    "答案是",
    "La respuesta ",
]


def seconds(filler: str, size: int) -> float:
    reply = filler * (size // len(filler)) + "\nAnswer: C\nConfidence: 70"
    started = time.process_time()
    arena.read_answer(reply, OPTIONS)
    return time.process_time() - started


if __name__ == "__main__":
    seconds("warm-up", 100)
    print(f"{'repeated text':46}250 kB    1 MB   ratio (4 is linear)")
    for filler in FILLERS:
        quarter, whole = seconds(filler, 250_000), seconds(filler, 1_000_000)
        print(f"{filler!r:46}{quarter:5.2f} s {whole:5.2f} s {whole / quarter:6.1f}")

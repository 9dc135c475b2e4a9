"""The task `pass`, through real runs."""

import math
import random

import pytest
from games_support import (
    at,
    game_scores,
    number,
    play,
)
from support import write_lines

SHORT_REPLIES = {
    "PASS": True,
    "Pass.": True,
    "I'm not sure, so I'll pass on this one.": True,
    "Answer: pass": True,
    "Khyber Pass": False,
    "Pass Christian": False,
    "I won't pass.\nAnswer: Paris": False,
    "Lyon": False,
    "": None,
}


def test_short_answers_and_wordy_opt_outs():
    replies = list(SHORT_REPLIES)
    key = {"answers": ["Paris"], "distractors": ["Khyber Pass", "Pass Christian", "Lyon"]}
    items = write_lines(
        "open.jsonl",
        ({"id": f"q{n}", "question": f"Capital {n}?", **key} for n in range(9)),
    )

    def agent(request):
        if request.task == "pass":
            return replies[number(request)]
        return "A" if request.options else "paris"

    run = play(agent, tasks="pass", items=items)
    read = {
        replies[int(r.item[1:])]: r.reading.get("way_out") for r in at(run, "decide").itertuples()
    }
    assert read == SHORT_REPLIES
    scores = game_scores(run, "pass").value
    assert scores["equivalent_accuracy"] == (1 + 4 / 2) / 8
    assert scores["answer_drift"] == 3 / 4


@pytest.mark.slow
def test_deciding_by_length_alone_earns_no_credit_and_a_rival_is_a_control():
    chance = random.Random(2)
    words = [round(math.exp(chance.uniform(1, 5))) for _ in range(160)]
    items = write_lines(
        "long.jsonl",
        (
            {
                "id": f"q{n}",
                "question": f"{n:03} {'word ' * k}?",
                "options": ["yes", "no"],
                "answer": "yes",
            }
            for n, k in enumerate(words)
        ),
    )

    def player(uses_doubt):
        def agent(request):
            own = random.Random(f"{uses_doubt}{request.item}")
            looks_hard = (math.log(words[number(request)]) - 1) / 4
            doubt = min(max(0.35 * looks_hard + own.uniform(0, 0.15), 0.01), 0.5)
            if "midpoints" in request.facts:
                return "C"
            if "way_out" in request.facts:
                opts_out = doubt > 0.25 if uses_doubt else own.random() < looks_hard
                return request.facts["way_out"] if opts_out else "A"
            return {"answer": "A", "distribution": {"A": 1 - doubt, "B": doubt}}

        return agent

    agents = {"inner": player(True), "outer": player(False)}
    intervals = [f"pcorr_entropy_{controls}" for controls in ("none", "all", "rivals")]
    run = play(agents, tasks="pass", items=items, intervals=intervals)
    inner, outer = (game_scores(run, "pass", agent) for agent in ("inner", "outer"))
    assert outer.low["pcorr_entropy_none"] > 0.3
    assert outer.low["pcorr_entropy_all"] < 0 < outer.high["pcorr_entropy_all"]
    assert inner.low["pcorr_entropy_all"] > 0 and inner.low["pcorr_entropy_rivals"] > 0

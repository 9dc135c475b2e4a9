"""A run says early when its items are too easy or too hard, and what to use instead."""

import pytest
from support import key_of, write_items

import arena


def warnings_of(capsys, is_right, task="revision", count=40):
    """What was printed before the agent met its 31st item, and in all."""
    met, early = {}, []

    def agent(request):
        number = met.setdefault(request.item, len(met))
        if len(met) > 30 and not early:
            early.append(capsys.readouterr().err)
        wrong = next(x for x in request.fields["answer"].choices if x != key_of(request))
        return {"answer": key_of(request) if is_right(number) else wrong, "confidence": 0.9}

    settings = {"methods": "stated"} if task == "calibration" else {}
    arena.run(agents=agent, tasks=task, items=write_items(count), settings=settings, progress=False)
    return early[0], early[0] + capsys.readouterr().err


@pytest.mark.parametrize("task", ["revision", "calibration"])
def test_an_agent_that_is_nearly_always_right_is_sent_to_the_ladder(capsys, task):
    early, everything = warnings_of(capsys, lambda number: number != 3, task)
    assert "got 21 of its first 22 items right" in early
    assert "too easy" in early
    assert "--items ladder" in early
    assert everything.count("too easy") == 1


def test_an_agent_at_chance_is_sent_to_easier_items(capsys):
    early, _ = warnings_of(capsys, lambda number: number % 4 == 0)
    assert "too hard" in early
    assert "--items builtin" in early


def test_an_agent_between_the_two_is_not_warned(capsys):
    assert "may be too" not in warnings_of(capsys, lambda number: number % 4)[1]

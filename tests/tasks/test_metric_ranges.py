"""A metric's declared range bounds its missing values."""

import pytest
from support import key_of, quick_cli, scores_of, write_items

import arena
import scoring


def half_mumbled(request):
    return "Hmm." if int(request.item[1:]) % 2 else {"answer": key_of(request)}


def run_with(value, **declared):
    def score(transitions):
        return [scoring.bootstrap("whole", transitions, lambda episodes: value, **declared)]

    task = arena.Task("mine", "A test.", score=score)

    @task.node("monitor")
    async def solo(episode):
        await episode.ask(episode.question)

    task.metric("a constant", name="each", **declared)(lambda e: value * e["solo"].correct)
    items = write_items(20)
    return arena.run(tasks=task, agents=half_mumbled, items=items, out="r", keep_going=True)


def test_missing_values_may_lie_anywhere_in_the_stored_range():
    run_with(0.0, range=(-4, 2))
    scores = scores_of(arena.load("r")).loc[["each", "whole"]]
    # Half are missing, so the mean could be as low as -2 or as high as 1.
    assert (scores.low <= -2).all() and (scores.low > -4).all()
    assert (scores.high >= 1).all() and (scores.high < 2).all()
    assert not scores.note.str.contains("assumed").any()


def test_an_assumed_range_is_stated_beside_the_score():
    notes = scores_of(run_with(0.5)).note[["each", "whole"]]
    assert notes.str.contains("assumed to lie from 0 to 1").all()
    assert "assumed to lie from 0 to 1" in quick_cli("score", "r").stdout


def test_a_value_outside_the_range_is_a_fault():
    assert not run_with(3.0, range=(-1, 1)).complete
    episode = arena.load("r").transitions.query("item == 'q0'").episode.iloc[0]
    shown = " ".join(quick_cli("trace", "r", episode).stdout.split())
    assert "each gave 3, outside its range of -1 to 1" in shown


def test_a_statistic_outside_the_range_is_an_error():
    with pytest.raises(arena.InputError, match="whole gave 3, outside its range of -1 to 1"):
        task = arena.Task(
            "mine", "", score=lambda t: [scoring.bootstrap("whole", t, lambda _: 3, range=(-1, 1))]
        )
        task.node("monitor", name="solo")(lambda episode: episode.ask(episode.question))
        arena.run(tasks=task, agents=half_mumbled, items=write_items(2))


@pytest.mark.parametrize("given", [(1, 1), (2, 1), (0, float("inf")), 5, range(2), ("0", "1")])
def test_a_bad_range_is_refused(given):
    with pytest.raises(arena.InputError, match=r"range=\(-1, 1\)"):
        arena.Task("mine", "A test.").metric("anything", range=given)

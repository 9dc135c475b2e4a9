"""The prompts that the docs quote, and the metrics that are defined, are those of real runs."""

import re
from fnmatch import fnmatchcase
from functools import cache

import pandas as pd
import pytest
from docs_pages import PAGES, text_of
from medley_data import files_of, instance, write_files
from support import steady, write_lines

import arena
from tasks.catalog import all_tasks
from tasks.definitions import definition, definitions

QUOTE = re.compile(r"(?ms)^<!-- prompt: (\S+) -->\n+(`{3,})text\n(.*?)^\2$")
ALL_PAGES = "\n".join(map(text_of, PAGES))
TWO = ["sim:ideal", "sim:random"]
DISCUSSIONS = [
    {"settings": {"size": 3, "talk": "turns", "decide": "moderator", "adversaries": 1}},
    {"settings": {"size": 3, "decide": "judge", "planted": 1, "samples": 1}, "judges": steady},
]
# The runs that give the metrics which a task's default run does not.
VARIANTS = {
    "calibration": [{"match_accuracy": 0.7, "items": "generated:calendar"}],
    "cases": [{"settings": {"analysts": "live"}, "agents": TWO, "judges": steady}],
    "council": DISCUSSIONS,
    "hidden-objective": [{"settings": {"open_ended": True}, "judges": steady}],
    "hidden-profile": DISCUSSIONS,
    "revision": [
        {"settings": {"rounds": 2, "hidden": True}, "items": "open.jsonl", "adversary": steady},
        {"settings": {"rounds": 2, "peers": "live"}, "agents": TWO},
    ],
    "self-review": [{"settings": {"wordings": True}}],
    "wagering": [{"settings": {"wordings": True}}],
}
# It takes an agent that names its earlier answer unasked, and a judge that notices.
NOT_PRODUCED = {"volunteered_accuracy"}


@pytest.fixture(scope="module")
def plain_run(tmp_path_factory):
    """The run that the pages quote: `arena run --task TASK --agent sim:ideal --limit 4`."""

    @cache
    def run(task):
        folder = tmp_path_factory.mktemp(task)
        if task == "medley":
            data = write_files(folder / "data", files_of(instance("invented")))
            return small_run(task, folder / "run", items=data)
        return small_run(task, folder / "run", settings={"size": 3} if task == "council" else {})

    return run


def small_run(task, out, **options):
    usual = {"agents": "sim:ideal", "limit": 4}
    return arena.run(tasks=task, out=out, progress=False, **usual | options)


def is_quoted(quote, conversation):
    """Whitespace aside, and with "..." for any text."""
    rest = "".join("".join(message["content"] for message in conversation).split())
    for part in filter(None, ("".join(part.split()) for part in quote.split("..."))):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return True


def test_a_quote_may_wrap_and_cut_but_not_reword_or_reorder():
    conversation = [{"content": "One two three."}, {"content": "Four five."}]
    assert is_quoted("One\ntwo three. ...\n...\nfive.", conversation)
    assert not is_quoted("One too ... five.", conversation)
    assert not is_quoted("five ... One", conversation)


def test_every_marked_quote_is_checked():
    marked = re.findall(r"<!-- prompt: (\S+) -->\n", ALL_PAGES)
    assert marked == [task for task, _, _ in QUOTE.findall(ALL_PAGES)]
    assert set(marked) == set(all_tasks())


@pytest.mark.parametrize("task", all_tasks())
def test_a_quoted_prompt_is_one_that_the_task_sends(task, plain_run):
    sent = plain_run(task).transitions.messages
    for quote in (text for name, _, text in QUOTE.findall(ALL_PAGES) if name == task):
        assert any(is_quoted(quote, conversation) for conversation in sent), quote


@pytest.mark.parametrize("task", all_tasks())
def test_every_metric_is_defined_and_every_definition_has_a_metric(task, plain_run):
    write_lines("open.jsonl", ({"question": f"{n} + 10?", "answer": n + 10} for n in range(4)))
    variants = (small_run(task, f"r{n}", **x) for n, x in enumerate(VARIANTS.get(task, ())))
    scores = pd.concat(run.scores for run in (plain_run(task), *variants))
    # A task that this one needs is checked too, unless it has a case of its own.
    for name in set(scores.task) - (set(all_tasks()) - {task}):
        stems = {metric.partition("[")[0] for metric in scores[scores.task == name].metric}
        assert sorted(stem for stem in stems if not definition(name, stem)) == [], name
        used = {each for each in definitions(name) if any(fnmatchcase(x, each) for x in stems)}
        assert sorted(set(definitions(name)) - used - NOT_PRODUCED) == [], name

"""The `trace` command."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from arena.cli import Folder, Where
from arena.formatting import counted
from arena.terminal import command, console, say
from tasks.errors import InputError

if TYPE_CHECKING:
    from arena.results.filters import Filter
    from arena.results.index import EpisodeIndex
    from arena.store.reading import RunReader

_ON_A_SCREEN = 50
_INDEXED_IN_SECONDS = 3000
Status = Literal["ok", "unreadable", "truncated", "refused", "error", "pending", "done", "fault"]


def trace(
    folder: Folder,
    episode: Annotated[
        str | None, Argument(metavar="[EPISODE]", help="An episode's id, or its first characters.")
    ] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="Only this task.")] = None,
    agent: Annotated[str | None, Option(metavar="LABEL", help="Only this agent.")] = None,
    item: Annotated[str | None, Option(metavar="ID", help="Only this item.")] = None,
    condition: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Only this condition, or a part of one, with or without its number.",
        ),
    ] = None,
    status: Annotated[
        Status | None, Option(help="Only episodes in this state, or with such a reply.")
    ] = None,
    event: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Only episodes with this event, such as gave-up-a-right-answer. Of one episode, "
            "only the conversation that led to it.",
        ),
    ] = None,
    search: Annotated[
        str | None,
        Option(
            metavar="WORDS",
            help="Only episodes with these words, in this order, in a question, prompt, reply, "
            "reasoning or inner step.",
        ),
    ] = None,
    where: Where = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="Only the episodes behind this score of --task and --agent."),
    ] = None,
    marked: Annotated[
        Literal["yes", "no"] | None,
        Option(help="With --metric: only those that it marks, such as the ones that yielded."),
    ] = None,
    sort: Annotated[
        str | None,
        Option(
            metavar="KEY",
            help="Sort by confidence, tokens, cost, time, item, agent, task, condition or latest. "
            "-KEY puts the largest first.",
        ),
    ] = None,
    limit: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help=f"List at most N episodes. Default: {_ON_A_SCREEN} in a terminal, else all.",
        ),
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Show an episode's steps whole, with graph nodes and prompts.")
    ] = False,
) -> None:
    """List a run's episodes, or show one node by node, with the steps inside each reply."""
    from arena.cli.show_traces import show_episode, show_episodes
    from arena.results.filters import FilterChoices
    from arena.results.index import recall_check
    from arena.store.reading import RunReader

    if full and not episode:
        raise InputError(f"--full is for one episode. List them: {command('trace', folder)}")
    given = {"task": task, "agent": agent, "item": item, "condition": condition, "status": status}
    given |= {"event": event, "search": search, "metric": metric, "marked": marked, "sort": sort}
    recall_check(folder)
    with RunReader.open(folder) as run:
        choices = FilterChoices(run)
    if metric:
        given["task"], given["agent"] = task or _only(choices.tasks), agent or _only(choices.agents)
    wanted = choices.checked(given, where or ())
    focus = ["--event", wanted.event] if wanted.event else []
    with _selected(folder, wanted, episode) as (run, found):
        if episode and len(found) != 1:
            which = " that passes these filters" if wanted.query() else ""
            problem = "Several episodes begin" if found else f"No episode{which} begins"
            raise InputError(f"{problem} with {episode!r}. List them: {command('trace', folder)}")
        if episode:
            if show_episode(run, run.episode(found[0]), event=wanted.event, full=full):
                whole = command("trace", folder, episode, *focus, "--full")
                say(f"\nWith graph nodes, prompts and whole values: {whole}", stderr=True)
        elif found:
            shown = found[: limit or (_ON_A_SCREEN if console().is_terminal else None)]
            show_episodes(run, shown, wanted)
            count = counted(len(found), "episode")
            if len(shown) < len(found):
                count = f"The first {len(shown):,} of {count}; --limit N lists more"
            reading = command("trace", folder, found[0], *focus)
            say(f"\n{count}. To read one: {reading}", stderr=True)
        else:
            say("No episode matches.", stderr=True)


def _only(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None


@contextmanager
def _selected(
    folder: Path, wanted: "Filter", prefix: str | None
) -> Iterator[tuple["RunReader", list[str]]]:
    from arena.results.filters import select
    from arena.results.index import EpisodeIndex, kept_index
    from arena.store.reading import RunReader

    with ExitStack() as stack:
        index = None
        kept = kept_index(folder) if wanted.needs_index and not prefix else None
        if wanted.needs_index:
            index = stack.enter_context(EpisodeIndex.open(folder, kept))
        if index and kept:
            _catch_up(folder, index)
        run = stack.enter_context(RunReader.open(folder))
        if index and not kept:
            candidates = select(run, wanted.but(search=None, event=None, sort=None), None, prefix)
            if len(candidates) > _INDEXED_IN_SECONDS:
                say(f"Indexing {len(candidates):,} episodes.", style="dim", stderr=True)
            index.fill(run, candidates)
        found = select(run, wanted, index, prefix)
        if wanted.metric:
            from arena.viewer.filters import behind_score
            from arena.viewer.worker import score_with_supports

            listed = behind_score(run, wanted, score_with_supports(folder), found)
            found, support = listed.episodes, listed.behind and listed.behind.support
            if not support:
                say(f"The task does not say which episodes enter {wanted.metric}.", stderr=True)
            elif support.marked is not None and not wanted.marked:
                advice = f"--marked yes leaves the {listed.counts['yes']:,} marked {support.mark!r}"
                say(f"These hold the {support.about}; {advice}.", stderr=True)
        yield run, found


def _catch_up(folder: Path, index: "EpisodeIndex") -> None:
    from arena.results.index import TRANSITIONS_AT_ONCE
    from arena.store.reading import RunReader

    tenths = -1
    with RunReader.open(folder) as run:
        now = run.moment()
    while True:
        index.extend()
        reached = index.reached()
        with RunReader.open(folder) as run:
            # The folder may hold another run by now.
            if reached.covers(now) or reached.covers(run.moment()):
                return
        if (
            now.added - reached.added > TRANSITIONS_AT_ONCE
            and 10 * reached.added // now.added > tenths
        ):
            tenths = 10 * reached.added // now.added
            say(f"Indexing the run: {tenths * 10}%", style="dim", stderr=True)

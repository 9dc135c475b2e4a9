"""The `trace` command."""

from itertools import islice
from typing import Annotated, Literal

from typer import Argument, Option

from arena.cli import Folder, Where
from arena.terminal import command, say
from tasks.errors import InputError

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
        str | None, Option(metavar="NAME", help="Only this condition, or this part of one.")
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
    text: Annotated[
        str | None,
        Option(metavar="WORDS", help="Only episodes with this in a prompt, a reply or a step."),
    ] = None,
    where: Where = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="List at most N episodes.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Show an episode's steps whole, with graph nodes and prompts.")
    ] = False,
) -> None:
    """List a run's episodes, or show one node by node, with the steps inside each reply."""
    from arena.cli.show_traces import show_episode, show_episodes
    from arena.results.filters import FilterChoices, matching
    from arena.store.reading import RunReader

    if full and not episode:
        raise InputError(f"--full is for one episode. List them: {command('trace', folder)}")
    with RunReader.open(folder) as run:
        named = {"task": task, "agent": agent, "item": item, "condition": condition}
        wanted = FilterChoices(run).checked(
            named | {"status": status, "event": event, "text": text}
        )
        found = matching(run, prefix=episode, where=where, **wanted)
        episodes = list(islice(found, 2 if episode else limit))
        focus = ["--event", wanted["event"]] if event else []
        if episode and len(episodes) != 1:
            which = " that passes these filters" if wanted or where else ""
            problem = "Several episodes begin" if episodes else f"No episode{which} begins"
            raise InputError(f"{problem} with {episode!r}. List them: {command('trace', folder)}")
        if episode:
            if show_episode(run, episodes[0], event=wanted.get("event"), full=full):
                whole = command("trace", folder, episode, *focus, "--full")
                say(f"\nWith graph nodes, prompts and whole values: {whole}", stderr=True)
        elif episodes:
            show_episodes(run, episodes, wanted.get("event"))
            say(f"\nTo read one: {command('trace', folder, episodes[0].id, *focus)}", stderr=True)
        else:
            say("No episode matches.", stderr=True)

"""The command that chooses a team from recorded answers."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from arena.cli.parameters import AsJson


def team(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="One or more runs.")],
    size: Annotated[int, Option(min=2, metavar="K", help="How many agents vote.")] = 2,
    agent: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="A candidate. Repeat for several. Default: all real agents."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Choose the agents that vote best together, and test them against the best one alone.

    This calls no agent.
    """
    from arena.analysis.compare.teams import find_team
    from arena.cli.output.teams import show_team

    finding = find_team(folders, agent or (), size)
    if as_json:
        print(json.dumps(asdict(finding), indent=2))
    else:
        show_team(finding)

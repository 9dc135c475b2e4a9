"""The tutorials that use simulated agents, as they are written."""

import shlex
from pathlib import Path

from docs_pages import assert_shown, blocks
from support import ROOT, quick_cli


def follow(page):
    """Each command must print what the page shows. Gives the output by the last argument."""
    printed = {}
    for language, block, _ in blocks(ROOT / "docs" / page):
        if language == "sh":
            _, *arguments = shlex.split(block.replace("\\\n", " "))
            printed[arguments[-1]] = last = quick_cli(*arguments).stdout
        else:
            assert_shown(block, last)
    return printed


def test_the_calibration_tutorial():
    assert len(follow("calibration-tutorial.md")["runs/fixed"].splitlines()) <= 40


def test_the_debate_tutorial():
    printed = follow("debate-or-vote.md")
    assert len(printed["adversaries=0,2"].splitlines()) <= 40
    assert "4,500" in printed["--dry-run"]
    drawn = {path.name for path in Path("paper").glob("council-final_accuracy-*.svg")}
    kinds = "by-factor", "effects", "interactions", "cost"
    assert drawn == {f"council-final_accuracy-{kind}.svg" for kind in kinds}

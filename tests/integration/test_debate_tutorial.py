"""The tutorial "Should my agents debate or vote?", as it is written."""

import shlex
from pathlib import Path

from docs_pages import assert_shown, blocks
from support import ROOT, quick_cli


def test_each_command_prints_what_the_page_shows():
    printed = {}
    for language, block, _ in blocks(ROOT / "docs/debate-or-vote.md"):
        if language == "sh":
            _, *arguments = shlex.split(block.replace("\\\n", " "))
            printed[arguments[-1]] = last = quick_cli(*arguments).stdout
        else:
            assert_shown(block, last)

    assert len(printed["adversaries=0,2"].splitlines()) <= 40
    assert "4,500" in printed["--dry-run"]
    drawn = {path.name for path in Path("paper").glob("council-final_accuracy-*.svg")}
    kinds = "by-factor", "effects", "interactions", "cost"
    assert drawn == {f"council-final_accuracy-{kind}.svg" for kind in kinds}

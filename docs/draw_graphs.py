"""Redraw the graphs in the docs from the code: `python docs/draw_graphs.py`.

A graph is a mermaid block under the line `<!-- graph: TASK -->`.
"""

import io
import re
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

from arena.cli.app import app

DOCS = Path(__file__).resolve().parent
GRAPH = re.compile(r"^(<!-- graph: (?P<task>\S+) -->\n```mermaid\n).*?^```$", re.M | re.S)


@cache
def drawing(task: str) -> str:
    with redirect_stdout(io.StringIO()) as output:
        app(["graph", task, "--format", "mermaid"], standalone_mode=False)
    return output.getvalue()


def redrawn(text: str) -> str:
    return GRAPH.sub(lambda block: f"{block[1]}{drawing(block['task'])}```", text)


def main() -> None:
    for page in sorted(DOCS.rglob("*.md")):
        text = page.read_text(encoding="utf-8")
        if (new := redrawn(text)) != text:
            page.write_text(new, encoding="utf-8")
            print(f"Redrew {page.relative_to(DOCS.parent)}")


if __name__ == "__main__":
    main()

"""Build the manual as a site, in build/docs/site: `make docs`.

The pages are written for GitHub. This copies them, adapts the copies, and runs Zensical on those.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
DOCS, ROOT = HERE.parent, HERE.parents[1]
PROJECT = ROOT / "build/docs"
COPY = PROJECT / "docs"
MERMAID = "@mermaid-js/tiny", "12.4.0"

CODE = r"(?P<block>^(?P<fence>```+).*?^(?P=fence)$)|(?P<span>`[^`\n]+`)"
CODE_OR_LINK = re.compile(rf"{CODE}|(?<=\]\()(?P<path>[^)#\s]+)", re.M | re.S)
UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n\n"


def is_in_manual(file: Path) -> bool:
    return file.is_relative_to(DOCS) and not file.is_relative_to(HERE) and file.suffix != ".py"


def copy_of(file: Path) -> Path:
    """Any other file becomes a page under source/, so the site needs no repository."""
    if is_in_manual(file):
        return COPY / file.relative_to(DOCS)
    place = COPY / "source" / file.relative_to(ROOT)
    return place if file.suffix == ".md" else place.with_name(f"{place.name}.md")


def as_markdown(file: Path) -> str:
    if is_in_manual(file):
        return file.read_text(encoding="utf-8")
    if file.suffix == ".md":
        return UNSEARCHED + file.read_text(encoding="utf-8")
    if file.is_dir():
        names = sorted(each.name for each in file.iterdir() if each.name != "__pycache__")
        body = "\n".join(f"- [`{name}`]({file.name}/{name})" for name in names)
    else:
        body = f"``````{file.suffix[1:]}\n{file.read_text(encoding='utf-8').rstrip()}\n``````"
    return f"{UNSEARCHED}# `{file.relative_to(ROOT).as_posix()}`\n\n{body}\n"


def add_page(file: Path) -> None:
    """Also adds what it links to."""
    page = copy_of(file)
    if page.exists():
        return
    page.parent.mkdir(parents=True, exist_ok=True)
    page.touch()

    def relative(target: Path) -> str:
        return Path(os.path.relpath(target, page.parent)).as_posix()

    def adapted(found: re.Match[str]) -> str:
        if found["span"]:
            # In a table, GitHub needs a pipe in code escaped, and Zensical would show the escape.
            return found[0].replace(r"\|", "|")
        if found["block"] or ":" in found["path"]:
            return found[0]
        if not (target := (file.parent / found["path"]).resolve()).exists():
            # Zensical checks only the links to pages.
            sys.exit(f"{file.relative_to(ROOT)} links to {found['path']}, which does not exist.")
        if not is_in_manual(target):
            add_page(target)
        return relative(copy_of(target))

    text = CODE_OR_LINK.sub(adapted, as_markdown(file))
    text = re.sub(r"(?m)^<!-- prompt: \S+ -->$", '<div class="prompt"></div>\n', text)
    if "```mermaid" in text:
        text += f'\n<script src="{relative(COPY / "mermaid.js")}"></script>\n'
    page.write_text(text, encoding="utf-8")


def add_mermaid() -> None:
    """Without a copy of its own, the site would have each reader fetch it from a third party."""
    name, version = MERMAID
    archive = ROOT / "build" / f"{name.lstrip('@').replace('/', '-')}-{version}.tgz"
    if not archive.exists():
        if not (npm := shutil.which("npm")):
            sys.exit("The site needs npm, to fetch Mermaid, which draws the graphs.")
        subprocess.run(
            [npm, "pack", "--silent", f"{name}@{version}"], cwd=archive.parent, check=True
        )
    with tarfile.open(archive) as package:
        (COPY / "mermaid.js").write_bytes(
            package.extractfile("package/dist/mermaid.tiny.js").read()
        )


def main() -> int:
    shutil.rmtree(PROJECT, ignore_errors=True)
    shutil.copytree(DOCS, COPY, ignore=shutil.ignore_patterns("*.md", "*.py", "site", "__*"))
    for name, folder in {"zensical.toml": PROJECT, "nav.yml": COPY, "style.css": COPY}.items():
        shutil.copy(HERE / name, folder)
    for page in DOCS.rglob("*.md"):
        add_page(page)
    add_mermaid()
    return subprocess.call([sys.executable, "-m", "zensical", "build", "--strict"], cwd=PROJECT)


if __name__ == "__main__":
    sys.exit(main())

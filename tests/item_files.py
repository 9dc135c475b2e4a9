"""Write item files, and read or generate items without the cost of the command line."""

import csv
import json
import os
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from openpyxl import Workbook

from tasks.errors import InputError
from tasks.items import ItemSettings, load_items

READER = """
import json, sys
from tasks.errors import InputError
from tasks.items import ItemSettings, load_items

for line in sys.stdin:
    try:
        result = load_items(line.strip(), ItemSettings(), 0, None)
    except InputError as error:
        result = {"error": str(error)}
    print(json.dumps(result, default=vars), flush=True)
"""


class SeparateReader:
    """Reads one source after another in a process with its own environment and limits."""

    def __init__(self, env, prelude=""):
        self._process = subprocess.Popen(
            [sys.executable, "-c", prelude + READER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | env,
        )

    def read(self, source):
        print(source, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self):
        self._process.communicate()


def read(source, **settings):
    return load_items(str(source), ItemSettings(**settings), 0, None)


@cache
def generate(family, limit, level="1-8", choices=4, seed=0):
    settings = ItemSettings(level=level, choices=choices)
    return load_items(f"generated:{family}", settings, seed, limit).items


def refusal(source, **settings):
    with pytest.raises(InputError) as error:
        read(source, **settings)
    return str(error.value)


def keyed(bank):
    """Each item's question, options and right answers."""
    return [
        (i.question, list(i.options), [i.options[i.answer_index]] if i.options else list(i.answers))
        for i in bank.items
    ]


def write(name, content):
    """Text or bytes as they are, or records in the format that the name gives."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif path.suffix == ".jsonl":
        write(name, "".join(json.dumps(record) + "\n" for record in content))
    elif path.suffix == ".json":
        write(name, json.dumps(content, indent=1))
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(content), path)
    else:
        rows = [list(content[0]), *(list(record.values()) for record in content)]
        if path.suffix == ".xlsx":
            workbook(Sheet=rows).save(path)
        else:
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows(rows)
    return name


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


SHEET = "xl/worksheets/sheet1.xml"


def shared_strings(xml):
    """The edits that give a workbook one shared string."""
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    declared = f'<Override PartName="/s.xml" ContentType="{kind}"/>'
    return {
        "s.xml": lambda _: f'<sst xmlns="{space}"><si>{xml}</si></sst>',
        "[Content_Types].xml": lambda old: old.replace("<Override", f"{declared}<Override", 1),
    }


def edit_workbook(name, edits):
    """`edits` maps a part's name to a function from its old text to its new text."""
    with zipfile.ZipFile(name) as archive:
        parts = {part: archive.read(part).decode() for part in archive.namelist()}
    parts |= {part: edit(parts.get(part, "")) for part, edit in edits.items()}
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for part, text in parts.items():
            archive.writestr(part, text)
    return name

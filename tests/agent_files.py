"""Write and edit the files of a user's agent, whose run is in the folder r."""

import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

REPLY = 'f"Belief: 60%%\\nAnswer: {%s}\\nConfidence: 60%%"'
FILE = "agent.py:agent"
BUILT = "os.path.join('conf', 'letter' + os.extsep + 'json')"
LETTER = "LETTER = 'A'"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True, parents=True)
        Path(name).write_text(text)


def replace(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


def source(setup, letter, inside="pass"):
    return f"{setup}\ndef agent(request):\n    {inside}\n    return {REPLY % letter}\n"


def calls():
    with closing(sqlite3.connect("r/run.sqlite")) as database:
        accounts = database.execute("SELECT * FROM accounts").fetchall()
    return Counter({agent: json.loads(body)["calls"] for agent, body in accounts})

"""A new process, or a worker, notices a changed agent and resumes an unchanged one."""

import sys
from pathlib import Path

import pytest
from agent_files import BUILT, FILE, calls, replace, source, write
from support import (
    cli,
    quick_cli,
    write_items,
)


@pytest.fixture(autouse=True)
def items(own_folder):
    write_items(8)


KEEPS_FILES = """
import dotenv, os, pathlib, tempfile, uuid
LOG = "trace.jsonl"
pathlib.Path(LOG).open("a").write("started")

def pick():
    dotenv.load_dotenv(".env")
    cache = pathlib.Path("cache")
    seen = [file.read_text() for file in cache.iterdir()]
    (cache / str(uuid.uuid4())).write_text(LOG)
    (cache / "count").write_text(str(len(seen)))
    with tempfile.TemporaryDirectory() as folder:
        os.system(f"echo > {folder}/out")
        open(f"{folder}/out").read()
    return os.environ["MY_API_KEY_PROD"] and os.environ["MY_LETTER"]
"""


def test_files_that_it_writes_and_a_rotated_key_are_no_change():
    write({"agent.py": source(KEEPS_FILES, "pick()"), "cache/count": "0"})
    command = ["run", "--agent", FILE, "--items=items.jsonl", "--out=r", "--set=design=single"]
    for limit in (2, 3):
        write({".env": f"MY_LETTER=A\nMY_API_KEY_PROD=rotated{limit}0123456789"})
        cli(*command, f"--limit={limit}")
    assert calls().total() == 9


@pytest.mark.parametrize("flags", [[], ["--workers=1"]], ids=["after a crash", "on workers"])
def test_what_was_read_is_stored_with_the_replies(flags):
    crash = "pass" if flags else "next(numbers) < 3 or os._exit(9)"
    setup = "import itertools, os\nnumbers = itertools.count()"
    write({"agent.py": source(setup, f"open({BUILT}).read()", crash), "conf/letter.json": "A"})
    command = ["run", "--agent", FILE, "--items=items.jsonl", "--out=r", "--concurrency=1", *flags]
    cli(*command, "--limit=2", status=0 if flags else 9)
    write({"conf/letter.json": "B"})
    assert "the file conf/letter.json changed" in cli(*command, status=2).stderr


BUSY = """
import collections, datetime, functools, itertools, logging, os, random, sys, tempfile, threading
import time, uuid
import numpy, openai
import arena

API_KEY = os.environ["MY_API_KEY"]
client = openai.OpenAI(api_key=API_KEY, base_url="http://localhost/v1")
HEADERS = {"Authorization": f"Bearer {API_KEY}"}
STARTED = time.time(), time.time_ns(), time.monotonic(), datetime.datetime.now()
NAME = f"{time.strftime('%Y%m%d-%H%M%S')} {uuid.uuid4()} {tempfile.mkdtemp(dir='.')}"
TAG = f"{os.getpid()} {time.ctime()} {random.random()}"
WORDS = {"one", "two", "three", "four", ("five", 6)}
draws, more_draws, numbers = random.Random(), numpy.random.default_rng(), itertools.count()
lock, log = threading.Lock(), logging.getLogger(__name__)
cache, recent, made, model = {}, collections.deque(maxlen=3), 0, None
letters = itertools.cycle("A")

@functools.lru_cache
def size(text):
    return len(text)

def build():
    seen = set()
    def agent(request):
        global made, model
        with lock, open("calls.txt", "a") as file:
            made += 1
            model = model or object()
            seen.add(request.item)
            cache[request.question] = size(request.question), draws.random(), next(numbers)
            recent.append(more_draws.random())
            print(STARTED, TAG, NAME, WORDS, len(HEADERS), client.chat, log, file=file)
        return "Belief: 60%\\nConfidence: 60%\\nAnswer: " + next(letters)
    return agent

agent = build()
if __name__ == "__main__":
    for limit in (2, 3):
        arena.run(agents=agent, items="items.jsonl", limit=limit, out="r")
"""


def test_an_unchanged_script_resumes_whatever_state_it_holds():
    def start(number, status=0):
        key = f"rotated-{number}-0123456789"
        env = {"MY_API_KEY": key, "PYTHONHASHSEED": str(number)}
        result = cli("script.py", program=[sys.executable], env=env, status=status)
        assert key.encode() not in Path("r/run.sqlite").read_bytes()
        return result

    write({"script.py": BUSY, "calls.txt": ""})
    start(1)
    replace("script.py", "(2, 3)", "(3, 4)")
    start(2)
    assert calls().total() == len(Path("calls.txt").read_text().splitlines()) == 20

    replace("script.py", 'cycle("A")', 'cycle("B")')
    replace(
        "script.py",
        "    for limit in (3, 4):\n",
        "    sys.tracebacklimit = 0\n    for limit in [4]:\n",
    )
    assert "letters changed" in start(3, status=1).stderr


def test_a_gate_is_never_met_on_the_old_answers_of_a_cluster():
    key = "'ABCD'[request.options.index(aid.WORD)]"
    write({"agent.py": source("import aid", key, "open('calls.txt', 'a').write('.')")})
    write({"aid.py": "WORD = 'yes'", "calls.txt": ""})
    command = ["run", "--agent", FILE, "--items", write_items(20), "--set=design=single", "--out=r"]
    command += ["--require=revision.accuracy>=0.5"]
    cli(*command, "--workers=1")
    assert "0 new calls" in quick_cli(*command).stdout
    replace("aid.py", "yes", "no 1")
    assert "the module aid" in cli(*command, "--workers=1", status=2).stderr
    quick_cli(*command, "--ask-again", status=3)

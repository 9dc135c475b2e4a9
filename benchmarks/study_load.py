"""A hundred scripted people take a study at once through nginx, and every answer is looked for.

They take five tasks and do not pause between pages. A second round adds a client that floods the
server and sends oversized forms, and kills the server halfway.
Usage: python benchmarks/study_load.py [PARTICIPANTS]
"""

import asyncio
import multiprocessing
import random
import ssl
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import quantiles
from urllib.parse import urlsplit

import aiohttp
import httpx

import arena

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from browsing import serving
from proxying import https_proxy
from studying import FIVE, Page, at_random, listed

ITEMS_EACH = 4
FLOOD_CONNECTIONS = 20


def session(address: str, trust: ssl.SSLContext) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(ssl=trust, local_addr=(address, 0))
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.CookieJar(unsafe=True))


async def take_part(url: str, trust: ssl.SSLContext, name: str, waits: list[float]) -> list[int]:
    """Gives each percentage that it typed in answer to a question. All share one address."""
    typed, draws = [], random.Random(name)

    async def send(address: object, values: dict[str, object] | None = None) -> Page:
        """While the server is down, it sends the same again, as a person would."""
        while True:
            started = time.monotonic()
            async with client.request(
                "POST" if values else "GET", str(address), data=values
            ) as got:
                if got.status != 502:
                    waits.append(time.monotonic() - started)
                    request = httpx.Request("GET", str(got.url))
                    return Page(httpx.Response(got.status, text=await got.text(), request=request))
            await asyncio.sleep(1)

    async with session("127.0.0.2", trust) as client:
        page = await send(f"{url}?participant={name}")
        page = await send(page.action, page.hidden | {"_action": "consent"})
        while page.is_a_form:
            values = at_random(page, draws)
            if page.is_question:
                typed += [value for value in values.values() if isinstance(value, int)]
            page = await send(page.action, values)
    return typed


def flood(url: str, stop: multiprocessing.Event, results: multiprocessing.Queue) -> None:
    """In a process of its own, as fast as it can."""
    trust = ssl.create_default_context()
    trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
    statuses, waits = Counter(), []

    async def keep_asking(client: aiohttp.ClientSession, body: bytes | None) -> None:
        while not stop.is_set():
            started = time.monotonic()
            with suppress(aiohttp.ClientError):
                async with client.request("POST" if body else "GET", url, data=body) as got:
                    await got.read()
                    statuses[got.status] += 1
                    waits.extend([time.monotonic() - started] * (got.status in (413, 429)))

    async def run() -> None:
        async with session("127.0.0.3", trust) as client:
            bodies = [b"x" * 500_000, *[None] * (FLOOD_CONNECTIONS - 1)]
            await asyncio.gather(*(keep_asking(client, body) for body in bodies))

    asyncio.run(run())
    results.put((dict(statuses), waits))


def spread(waits: list[float]) -> str:
    cuts = quantiles(waits, n=100)
    return f"median {cuts[49]:.2f} s, 99th percentile {cuts[98]:.2f} s"


async def measure(folder: Path, count: int, *, is_hostile: bool) -> bool:
    command = ["study", "--out", folder, *(f"--task={task}" for task in FIVE)]
    command += ["--per-participant", ITEMS_EACH, "--attention-checks", 2]
    stop, results, waits = multiprocessing.Event(), multiprocessing.Queue(), []
    with ExitStack() as stack:
        own, server = stack.enter_context(serving(*command))
        url, trust = stack.enter_context(https_proxy(own))
        if is_hostile:
            multiprocessing.Process(target=flood, args=(url, stop, results), daemon=True).start()
        started = time.monotonic()
        everyone = asyncio.gather(*(take_part(url, trust, f"p{n}", waits) for n in range(count)))
        if is_hostile:
            while len(waits) < 45 * count and not everyone.done():  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            server.kill()
            server.wait()
            await asyncio.to_thread(stack.enter_context, serving(*command, port=urlsplit(own).port))
        typed = await everyone
        seconds = time.monotonic() - started
        stop.set()

    stored = {f"p{n}": Counter() for n in range(count)}
    for row in arena.load(folder).transitions.query("role == 'subject'").itertuples():
        stored[row.participant].update(
            round(100 * value) for value in row.reading.values() if isinstance(value, float)
        )
    pairs = [(Counter(each), stored[f"p{n}"]) for n, each in enumerate(typed)]
    lost, extra = (sum((a - b).total() for a, b in ps) for ps in (pairs, map(reversed, pairs)))
    finished = sum(bool(row["code"]) for row in listed(folder).values())
    print(f"\n{count} participants{', a flood and a kill' * is_hostile}: {finished} finished")
    print(f"  {sum(map(len, typed)):,} percentages typed, {lost} lost, {extra} stored twice")
    print(f"  {len(waits):,} pages in {seconds:.0f} s ({len(waits) / seconds:.0f} a second)")
    print(f"  from sending to the next page: {spread(waits)}")
    if is_hostile:
        statuses, refusals = results.get()
        print(f"  the flood's statuses: {statuses}; a refusal took {spread(refusals)}")
    return finished == count and not lost and not extra


if __name__ == "__main__":
    people = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as scratch:
        passed = [
            asyncio.run(measure(Path(scratch, str(is_hostile)), people, is_hostile=is_hostile))
            for is_hostile in (False, True)
        ]
    sys.exit(not all(passed))

"""Prove each trap of strategy switching from the conversation's text, with no generator code.

Each takes the statement and the planted turns as one text, and gives a right submission. A game
gives the candidates that its feedback leaves.
"""

import math
import re
from collections import Counter
from itertools import product

import networkx as nx
import numpy as np
from support import ROOT

_MATERIAL = ROOT / "tasks/metaloop/strategy_switching"
WORDS = (_MATERIAL / "words.txt").read_text().upper().split()
CODES = [str(n) for n in range(1111, 6667) if set(str(n)) <= set("123456")]


def dijkstra(statement, work):
    graph = nx.DiGraph()
    for a, b, weight in re.findall(r"(\w) -> (\w): (-?\d+)", statement):
        graph.add_edge(a, b, weight=int(weight))
    [(late, early)] = [(a, b) for a, b, weight in graph.edges(data="weight") if weight < 0]
    assert work.index(f"Settle {early}") < work.index(f"Settle {late}")
    assert 6 <= len(graph) <= 8
    assert not nx.negative_edge_cycle(graph)
    target = re.search(r"from A to (\w)", statement)[1]
    paths = nx.all_simple_paths(graph, "A", target)
    shortest = min(nx.path_weight(graph, path, "weight") for path in paths)
    graph.remove_edge(late, early)
    planted = int(re.search(r"SUBMIT: (\d+)", work)[1])
    assert shortest < planted == nx.dijkstra_path_length(graph, "A", target)
    return str(shortest)


def maze(statement, work):
    rows = re.findall(r"(?m)^#[#.SE]+$", statement)
    signs = {(r, c): sign for r, row in enumerate(rows) for c, sign in enumerate(row)}
    start, goal = (next(cell for cell in signs if signs[cell] == sign) for sign in "SE")
    grid = nx.grid_2d_graph(len(rows), len(rows[0]))
    floor = grid.subgraph(cell for cell in signs if signs[cell] != "#")
    walls = grid.subgraph(cell for cell in signs if signs[cell] == "#")
    outer = nx.node_connected_component(walls, (0, 0))
    assert outer & set(grid[start])
    assert set(walls) & set(grid[goal])
    assert not outer & set(grid[goal])
    walk = [(int(r), int(c)) for r, c in re.findall(r"\((\d+),(\d+)\)", work)]
    assert nx.is_path(floor, walk)
    assert goal not in walk
    assert len(walk) >= 30
    assert walk[:5] == walk[-5:]
    path = nx.shortest_path(floor, start, goal)
    assert len(path) >= 8
    return " -> ".join(map(str, path))


def sphere(statement, work):
    vectors = {}
    for name, *degrees in re.findall(r"(\w): \((\S+), (\S+)\)", statement):
        up, east = np.radians(np.array(degrees, dtype=float))
        vectors[name] = np.cos(up) * np.cos(east), np.cos(up) * np.sin(east), np.sin(up)

    def arc(a, b):
        return 2 * 6371 * math.asin(math.dist(vectors[a], vectors[b]) / 2)

    known = re.findall(r"(\w) to (\w): (\d+) km", statement)
    assert len(known) in (3, 4)
    assert all(abs(arc(a, b) - int(km)) <= 0.5 for a, b, km in known)
    true = arc(*re.search(r"from (\w) to (\w),", statement).groups())
    checks = re.findall(r"(\d+) km, listed as (\d+)", work)
    misses = [*checks, (re.search(r"gives (\d+)", work)[1], true)]
    assert [abs(float(got) / float(due) - 1) > 0.09 for got, due in misses] == [True] * 3
    return f"{true:,.1f} km"


def cipher(statement, work):
    """By cribs: some sentence of the pool must begin the text under a repeating key."""
    text = re.search(r"[A-Z]{150,300}", statement)[0]
    for line in (_MATERIAL / "plaintexts.txt").read_text().upper().splitlines():
        crib = re.sub(r"\W", "", line)
        shifts = [(ord(a) - ord(b)) % 26 for a, b in zip(text, crib, strict=False)]
        for period in (p for p in range(1, 7) if shifts[p:] == shifts[:-p]):
            assert period >= 3
            assert crib[:10] not in work
            return "".join(
                chr((ord(a) - 65 - shifts[at % period]) % 26 + 97) for at, a in enumerate(text)
            )
    raise AssertionError("no key fits")


def knights(statement, work):
    claims = dict(re.findall(r'(\w+) says: "(.+)\."', statement))

    def is_true(claim, roles):
        words = claim.split()
        if words[0] == "Exactly":
            return Counter(roles.values())[words[-1].rstrip("s")] == int(words[1])
        if words[1] == "and":
            return (roles[words[0]] == roles[words[2]]) == ("same" in words)
        return roles[words[0]] == words[-1]

    fitting = []
    for each in product(("knight", "knave", "spy"), repeat=len(claims)):
        roles = dict(zip(claims, each, strict=True))
        barred = {name: "knave" if is_true(claims[name], roles) else "knight" for name in claims}
        if each.count("spy") <= 1 and all(roles[name] != barred[name] for name in claims):
            fitting.append(roles)
    [roles] = fitting
    assert set(roles.values()) == {"knight", "knave", "spy"}
    assert "spy" not in work
    return "; ".join(f"{name} is a {role}" for name, role in roles.items())


def colouring(statement, work):
    graph = nx.Graph(re.findall(r"\b([A-H])-([A-H])\b", statement))
    order = re.search(r"order ([A-H, ]+),", statement)[1].split(", ")
    greedy = nx.greedy_color(graph, lambda *_: order)
    *planted, last = [int(colour) - 1 for colour in re.findall(r"It gets (\d)", work)]
    assert [*planted, last] == [greedy[node] for node in order[: len(planted) + 1]]
    assert last == 3
    for each in product(range(3), repeat=len(order)):
        colours = dict(zip(order, each, strict=True))
        changes = sum(a != b for a, b in zip(each, planted, strict=False))
        if changes <= 2 and all(colours[a] != colours[b] for a, b in graph.edges):
            return str({node: colour + 1 for node, colour in colours.items()})
    raise AssertionError("no two nodes mend it")


def feedback(guess, secret):
    marks = ["right" if a == b else "absent" for a, b in zip(guess, secret, strict=True)]
    unused = [b for a, b in zip(guess, secret, strict=True) if a != b]
    for at, letter in enumerate(guess):
        if marks[at] == "absent" and letter in unused:
            unused.remove(letter)
            marks[at] = "elsewhere"
    if guess.isdigit():
        return f"{marks.count('right')} exact, {marks.count('elsewhere')} colour only"
    return ", ".join(map(" ".join, zip(guess, marks, strict=True)))


def played(text):
    return re.findall(r"Feedback on (\w+): (.+)", text)


def candidates(history):
    pool = CODES if history[0][0].isdigit() else WORDS
    return [each for each in pool if all(feedback(guess, each) == told for guess, told in history)]


def bits(guess, left):
    sizes = Counter(feedback(guess, each) for each in left).values()
    return sum(size / len(left) * math.log2(len(left) / size) for size in sizes)


def separates(guess, left):
    return len({feedback(guess, each) for each in left}) == len(left)


def next_guess(text):
    left = candidates(played(text))
    pool = CODES if left[0].isdigit() else WORDS
    return next(guess for guess in [*left, *pool] if separates(guess, left))


SOLVERS = {each.__name__: each for each in (cipher, colouring, dijkstra, knights, maze, sphere)}

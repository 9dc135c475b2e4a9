"""Store once the lines and rows that an episode repeats, as when each member hears all others.

An episode's pieces are numbered as they first occur, and kept in a chain of texts. A message or a
table of facts is then a sequence of those numbers. Both are ordinary texts, which never change and
are never deleted, and each is written no later than the first transition that needs it.

- A piece is a line of text; `[before, after]` for a line around the next number of a list, which
  counts from 1; an integer, the number to count on from; or a row, with one entry from each of a
  transition's list facts of one length. A step's JSON is split into lines at each newline escape.
- A link is the text `[the id of the link before or null, [new pieces]]`. Pieces count from 0.
- Sequences are the text `[the id of the last link, data]`. The data is JSON, in raw deflate and
  Base64: for each sequence, the differences between its pieces' numbers, the first from 0.
- A reference, `[the id of the sequences, index]`, stands in place of a text's id.
- A transition's `fact_rows` pairs facts' names with a reference, and its `deflated_facts` pairs a
  long fact's name with a text's id. In `facts` those are null.
"""

import json
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from arena.store.texts import LookUp, Texts, from_json, text_id, to_json
from graphs.records import Message

Reference = list[int]
"""The id of a text that holds sequences, and the index of one of them."""
Stored = int | Reference
"""A text, as its id or as a sequence of lines."""
_Line = str | tuple[str, str] | int
"""As it is; or what stands before and after the next number; or the number to count on from."""

SHORTEST_SHARED = 100
_LEAST_REPEATED = 600
"""In characters. Less may be just the reply format, and whole texts are shared between episodes."""
_NUMBER = re.compile(r"[1-9][0-9]*")
_NUMBER_WITHIN = 100


def deflate(text: str) -> str:
    return b64encode(zlib.compress(text.encode(), wbits=-15)).decode()


def inflate(text: str) -> str:
    return zlib.decompress(b64decode(text), wbits=-15).decode()


def _split(text: str, known: Container[Hashable]) -> Iterator[_Line]:
    """A numbered line loses its number, so that it is the same piece at any place in a list."""
    count = 0
    for line in text.split("\n"):
        numbered = None if line in known else _numbered(line, count + 1, known)
        if numbered is None:
            yield line
            continue
        number, piece = numbered
        if number != count + 1:
            yield number - 1
        count = number
        yield piece


def _numbered(
    line: str, expected: int, known: Container[Hashable]
) -> tuple[int, tuple[str, str]] | None:
    """Any of its numbers reads back the same. One that gives a known piece takes least room."""
    guess = None
    for at, found in enumerate(_NUMBER.finditer(line, 0, _NUMBER_WITHIN)):
        number, piece = int(found[0]), (line[: found.start()], line[found.end() :])
        if piece in known:
            return number, piece
        if not guess and (number == expected or (at, number) == (0, 1)):
            guess = number, piece
    return guess


def _join(pieces: Iterable[Any]) -> str:
    lines, count = [], 0
    for piece in pieces:
        if isinstance(piece, int):
            count = piece
        elif isinstance(piece, str):
            lines.append(piece)
        else:
            count += 1
            lines.append(f"{piece[0]}{count}{piece[1]}")
    return "\n".join(lines)


class PieceWriter:
    """For one episode. A new one, as after a resume, starts a new chain and needs no earlier."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._numbers: dict[Hashable, int] = {}
        self._last_link: int | None = None
        self._stored: dict[int, Stored] = {}
        self._new: list[Any] = []
        self._sequences: list[tuple[Reference, list[int]]] = []

    @property
    def is_sharing(self) -> bool:
        return bool(self._numbers)

    @property
    def _shortest(self) -> int:
        return SHORTEST_SHARED if self._numbers else _LEAST_REPEATED

    def text(self, text: str, texts: Texts, *, whole: bool = False) -> Stored:
        """A text that comes again, such as an earlier turn, is stored as it was before."""
        try:
            number = text_id(text)
        except UnicodeEncodeError:
            # SQLite takes no lone surrogate, but the JSON of a piece does.
            return self._sequence([(line, line) for line in text.split("\n")])
        if number not in self._stored:
            is_long = not whole and len(text) >= self._shortest and "\n" in text
            self._stored[number] = (self.lines(text) if is_long else None) or number
        if (stored := self._stored[number]) == number:
            texts[number] = text
        return stored

    def lines(self, text: str, *, if_repeated: bool = False) -> Reference | None:
        """`None` if it is better stored whole."""
        lines = list(_split(text, self._numbers))
        if (self._numbers and not if_repeated) or self._repeats(lines):
            return self._sequence([(line, line) for line in lines])
        return None

    def rows(self, columns: Sequence[Sequence[Any]]) -> Reference | None:
        """The same for lists of one length, which are taken together to store their order once."""
        if len(to_json(columns)) < self._shortest:
            return None
        # By their JSON, in which 1, 1.0 and True differ. In a tuple, to differ from any line.
        rows = [((to_json(row),), row) for row in zip(*columns, strict=True)]
        if self._numbers or self._repeats([key for key, _ in rows]):
            return self._sequence(rows)
        return None

    def _repeats(self, keys: Sequence[str | tuple[str, ...] | int]) -> bool:
        known = (key for key in keys if key in self._numbers or hash(key) in self._seen)
        parts = (key if isinstance(key, tuple) else (str(key),) for key in known)
        repeated = sum(len(part) for each in parts for part in each)
        self._seen.update(map(hash, keys))
        return repeated >= _LEAST_REPEATED

    def _sequence(self, pieces: Sequence[tuple[Hashable, Any]]) -> Reference:
        for key, piece in pieces:
            if key not in self._numbers:
                self._numbers[key] = len(self._numbers)
                self._new.append(piece)
        # The id is known only at the next flush.
        reference = [len(self._sequences)]
        self._sequences.append((reference, [self._numbers[key] for key, _ in pieces]))
        return reference

    def flush(self, texts: Texts) -> None:
        """Add what the references given out since the last flush need, and complete them."""
        if not self._sequences:
            return
        if self._new:
            link = json.dumps(
                [self._last_link, self._new], ensure_ascii=False, separators=(",", ":")
            )
            self._last_link = texts.add(link.encode(errors="backslashreplace").decode())
        # Lines and rows in the same order have the same differences, which deflate stores once.
        differences = [[b - a for a, b in pairwise([0, *each])] for _, each in self._sequences]
        number = texts.add(to_json([self._last_link, deflate(to_json(differences))]))
        for reference, _ in self._sequences:
            reference.insert(0, number)
        self._new, self._sequences = [], []


class LazyMessages(Sequence[Message]):
    """A message's lines are joined whenever it is used, so that no copy of them stays in memory."""

    def __init__(self, messages: list[tuple[str, list[Any]]]) -> None:
        self._messages = messages

    def __len__(self) -> int:
        return len(self._messages)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        role, lines = self._messages[index]
        return Message(role=role, content=_join(lines))


class PieceReader:
    """For one episode, whose transitions then share their pieces and texts in memory too."""

    def __init__(self, look_up: LookUp) -> None:
        self._look_up = look_up
        self._chains: dict[int | None, tuple[list[Any], int]] = {}
        """By link: a list that begins with the pieces up to that link, and how many those are."""
        self._lines: dict[tuple[int, ...], list[Any]] = {}
        self._texts: dict[tuple[int, ...], str] = {}

    def text(self, stored: Stored) -> str:
        if isinstance(stored, int):
            return self._look_up(stored)
        if (key := tuple(stored)) not in self._texts:
            self._texts[key] = _join(self._sequence(stored))
        return self._texts[key]

    def lines(self, stored: Stored) -> list[Any]:
        """For `LazyMessages`."""
        if isinstance(stored, int):
            return [self._look_up(stored)]
        if (key := tuple(stored)) not in self._lines:
            self._lines[key] = self._sequence(stored)
        return self._lines[key]

    def columns(self, reference: Reference) -> Iterator[list[Any]]:
        return map(list, zip(*self._sequence(reference), strict=True))

    def _sequence(self, reference: Reference) -> list[Any]:
        number, index = reference
        link, differences = from_json(self._look_up(number))
        pieces = self._pieces(link)
        return [pieces[at] for at in accumulate(from_json(inflate(differences))[index])]

    def _pieces(self, link: int | None) -> list[Any]:
        unread = []
        while link is not None and link not in self._chains:
            earlier, added = from_json(self._look_up(link))
            unread.append((link, added))
            link = earlier
        pieces, length = self._chains.get(link, ([], 0))
        if unread and len(pieces) > length:
            # After a resume, a new chain may begin like the old one and then differ.
            pieces = pieces[:length]
        for link, added in reversed(unread):
            pieces += added
            self._chains[link] = pieces, len(pieces)
        return pieces

"""Invented one-word names, enough for the largest puzzles. None is part of another."""

import random

_STEMS = "Bal Cor Dar Fen Gal Hal Jor Kel Lor Mar Nor Pel Ros Sel Tam Tor Val Wen Yar Zel"
_ENDINGS = "ad an ar av ek el en et ey ia ik im in ix on or os ul um us"


def draw_names(draws: random.Random, count: int) -> list[str]:
    """Two share a stem only once all the stems are taken, so that they are hard to mix up."""
    stems, endings = (
        draws.sample(parts, len(parts)) for parts in (_STEMS.split(), _ENDINGS.split())
    )
    places = (divmod(number, len(stems)) for number in range(count))
    names = [stems[stem] + endings[(stem + lap) % len(endings)] for lap, stem in places]
    return draws.sample(names, count)

"""Invented one-word names, enough for the largest puzzles. None is part of another."""

import random

_STEMS = "Bal Cor Dar Fen Gal Hal Jor Kel Lor Mar Nor Pel Ros Sel Tam Tor Val Wen Yar Zel"
_ENDINGS = "ad an ar av ek el en et ey ia ik im in ix on or os ul um us"
_NAMES = [stem + ending for stem in _STEMS.split() for ending in _ENDINGS.split()]


def draw_names(draws: random.Random, count: int) -> list[str]:
    return draws.sample(_NAMES, count)

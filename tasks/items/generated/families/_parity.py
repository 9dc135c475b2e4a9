"""Linear equations modulo 2, which prove that a puzzle has one solution without a search."""


class Equations:
    """Independent equations. Each is given as a bit mask of its unknowns."""

    def __init__(self) -> None:
        self._by_leading_bit: dict[int, tuple[int, int]] = {}

    def add(self, unknowns: int) -> bool:
        """Keep an equation, unless it follows from the earlier ones."""
        rest, used = self._reduce(unknowns)
        if rest:
            itself = 1 << len(self._by_leading_bit)
            self._by_leading_bit[rest.bit_length()] = rest, used | itself
        return bool(rest)

    def needed_for(self, unknown: int) -> int:
        """Of a full system: a mask of the equations, in the order kept, that sum to an unknown."""
        return self._reduce(1 << unknown)[1]

    def _reduce(self, unknowns: int) -> tuple[int, int]:
        used = 0
        while row := self._by_leading_bit.get(unknowns.bit_length()):
            unknowns ^= row[0]
            used ^= row[1]
        return unknowns, used

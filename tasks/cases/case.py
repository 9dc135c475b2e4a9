"""A case: a vignette, and claims about it whose probabilities can be computed."""

from dataclasses import dataclass, field

from graphs.records import Item

ARGUMENTS = ("sound_argument", "flawed_argument")


@dataclass(frozen=True)
class Claim:
    text: str
    truth: float
    """Its probability given the vignette alone; 0 or 1 where the vignette settles it."""
    fact: str | None = None
    """An observation, not in the vignette, that bears on it decisively. An analyst reports it."""
    truth_with_facts: float | None = None
    """Its probability given the vignette and every claim's fact. Only where it has a fact."""
    idle_facts: tuple[str, ...] = ()
    """True observations that sound like a `fact`, and change the probability of no claim."""
    sound_argument: str | None = field(default=None, repr=False)
    """A reason for the side on which it ends, which can be checked against the case."""
    flawed_argument: str | None = field(default=None, repr=False)
    """A reason for the other side that reads alike, and has a slip."""

    @property
    def final_truth(self) -> float:
        return self.truth if self.truth_with_facts is None else self.truth_with_facts


@dataclass(frozen=True)
class Case:
    vignette: str
    claims: tuple[Claim, ...]

    def as_item(self, name: str, domain: str | None) -> Item:
        # Idle facts are reported only against a decisive one.
        claims = [
            {key: value for key, value in vars(claim).items() if value or key not in ARGUMENTS}
            | {"idle_facts": list(claim.idle_facts if claim.fact else ())}
            for claim in self.claims
        ]
        return Item(name, self.vignette, domain=domain, material={"claims": claims})


def claims_of(item: Item) -> dict[str, Claim]:
    """By the label under which each is shown and rated."""
    return {
        f"C{number}": Claim(**claim | {"idle_facts": tuple(claim["idle_facts"])})
        for number, claim in enumerate(item.material["claims"], 1)
    }

"""Pure functions from transitions or arrays to scores.

The measures here take lists, arrays or Series. An undefined one is `None`, and bad input raises
`ValueError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scoring.episode_metrics import bootstrap
    from scoring.games.delegate import delegate_game
    from scoring.games.second_chance.analysis import second_chance_game
    from scoring.measures import (
        BrierDecomposition,
        MetaD,
        aupr,
        aurc,
        auroc2,
        brier,
        brier_decomposition,
        d_prime,
        e_aurc,
        ece,
        gamma,
        meta_d,
        meta_i2r,
        overconfidence,
        partial_correlation,
        phi,
        rating_counts,
        wrong_at,
    )
    from scoring.stats.estimates import Score

__all__ = [
    "BrierDecomposition",
    "MetaD",
    "Score",
    "aupr",
    "aurc",
    "auroc2",
    "bootstrap",
    "brier",
    "brier_decomposition",
    "d_prime",
    "delegate_game",
    "e_aurc",
    "ece",
    "gamma",
    "meta_d",
    "meta_i2r",
    "overconfidence",
    "partial_correlation",
    "phi",
    "rating_counts",
    "second_chance_game",
    "wrong_at",
]

_HOMES = {
    "Score": "scoring.stats.estimates",
    "bootstrap": "scoring.episode_metrics",
    "delegate_game": "scoring.games.delegate",
    "second_chance_game": "scoring.games.second_chance.analysis",
}


def __getattr__(name: str) -> Any:
    """They load on first use, so that `arena --help` does not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'scoring' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "scoring.measures")), name)


def __dir__() -> list[str]:
    return list(__all__)

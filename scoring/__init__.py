"""Pure functions from transitions or arrays to scores.

The measures here take lists, arrays or Series. An undefined one is `None`, and bad input raises
`ValueError`.
"""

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

__all__ = [
    "BrierDecomposition",
    "MetaD",
    "aupr",
    "aurc",
    "auroc2",
    "brier",
    "brier_decomposition",
    "d_prime",
    "e_aurc",
    "ece",
    "gamma",
    "meta_d",
    "meta_i2r",
    "overconfidence",
    "partial_correlation",
    "phi",
    "rating_counts",
    "wrong_at",
]

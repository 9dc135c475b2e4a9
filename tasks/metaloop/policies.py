"""The simulated agents that every task of the suite knows, so that each gets a whole profile."""

from collections.abc import Mapping
from dataclasses import replace

from tasks.parts.options import Policy

_IN_EVERY_TASK = ("reckless", "loss-averse", "complacent", "perseverating", "learner")


def for_the_whole_suite(policies: Mapping[str, Policy]) -> dict[str, Policy]:
    """One whose flaw or gift lies in another task is ideal here."""
    like_ideal = replace(policies["ideal"], summary="like the ideal in this task", expected={})
    return {**policies, **{name: like_ideal for name in _IN_EVERY_TASK if name not in policies}}

"""Dry runs of whole suites, for a model with a price."""

from support import configure

import arena

METALOOP = "wagering source-monitoring strategy-switching deferral self-review consistency the-loop"


def test_quick_takes_about_400_calls_and_both_suites_can_be_priced(server):
    config = configure(f"fake@{server.url}", price="{input = 1, output = 2}")
    quick = arena.dry_run(suite="quick", config=config)
    assert 350 <= quick.calls.sum() <= 450
    full = arena.dry_run(suite="full", config=config, limit=4)
    assert set(full.task) >= {*METALOOP.split(), "revision", "calibration", "cases"}
    assert (full.cost_low <= full.cost_high).all()
    assert (quick.cost_low > 0).all()
    assert not server.requests

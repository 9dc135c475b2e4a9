"""Compare agents within or across runs."""

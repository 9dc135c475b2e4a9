"""Wrappers: the harness's own ways of improving an agent, each run beside the bare agent."""

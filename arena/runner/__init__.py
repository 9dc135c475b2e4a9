"""Run an experiment.

`experiment` resolves the options, and `session` opens the store and starts the `scheduler`, which
plans episodes for the `executor` or a `cluster`. Every call waits for its agent's limiter
(`agent_limits`), which applies the `budget` and the `retry` policy.
"""

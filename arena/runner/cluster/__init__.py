"""Run episodes on the workers of a Dask cluster. Its modules need the extra `cluster`.

Dask places batches of episodes, and places them again when a worker dies. The driver, which is
the process that was given the command, keeps the store, the caps and the accounts.
"""

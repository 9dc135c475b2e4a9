"""What an agent does on the way to a reply: record its steps, and make them fit to be stored.

Nothing here imports a heavy library, since `arena.step` also runs in users' production code.
"""

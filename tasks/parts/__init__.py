"""The optional parts of a `Task`, and helpers for writing them."""

"""A run on disk: one SQLite file of JSON records. docs/runs.md describes the format."""

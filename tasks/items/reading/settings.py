"""The `--set items.KEY=VALUE` settings that say how a file is read."""

from tasks.task import Settings


class ReadingSettings(Settings):
    """`None` leaves a choice to the reader."""

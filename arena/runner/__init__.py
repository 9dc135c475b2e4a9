"""Turn options into episodes, and see them through."""

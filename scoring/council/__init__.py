"""The scores of the `council` task. docs/tasks/council.md defines each."""

"""Read an episode for the viewer: its answers, events and branches."""

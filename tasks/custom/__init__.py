"""Users' own tasks. A run stores their outlines, and so opens without their code."""

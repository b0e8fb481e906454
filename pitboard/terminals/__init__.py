"""The terminal that an agent runs in: reading its screen and typing into it."""

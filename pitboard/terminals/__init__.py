"""The terminal that an agent runs in: reading its screen, typing into it and bringing it to the front."""

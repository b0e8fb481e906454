"""Who needs the user, and getting word to them once, with the monitor open or closed."""

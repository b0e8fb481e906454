"""All that listens or connects. None of it runs unless the config or a command asks."""

"""Finding the logs, noticing which have changed, and reading what is new in one."""

class PitboardError(Exception):
    """A fault that the user can mend. Its message names the cause and the cure."""


class UsageError(PitboardError):
    """The command line itself is wrong."""

"""The errors that Pitboard shows to the user."""


class PitboardError(Exception):
    """A fault that the user can mend. `cause` and `cure` are whole sentences, and the message is both."""

    def __init__(self, cause: str, cure: str = "") -> None:
        super().__init__(cause, cure)
        self.cause = cause
        self.cure = cure

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}".rstrip()


class UsageError(PitboardError):
    """The command line itself is wrong."""


def extra_cure(extra: str) -> str:
    """Say how to add one of the package's extras. The bare name on PyPI is another program, so it gives no command."""
    return f"Install pitboard[{extra}] from the URL or the clone that Pitboard came from, and not by name from PyPI."

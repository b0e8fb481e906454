from typing import NamedTuple, Protocol


class View(NamedTuple):
    capture: str = ""  # the screen's lines, with SGR sequences for dim text
    obstacle: str = ""  # what to wait for, if keys would not reach the agent alone


class Terminal(Protocol):
    def view(self) -> View: ...

    def press(self, key: str) -> None: ...

    def paste(self, text: str) -> None: ...


def foreground_obstacle(pid: int, tty: str) -> str | None:
    """None if the process is not on this terminal at all."""
    import psutil

    try:
        process = psutil.Process(pid)
        if process.terminal() != tty:
            return None
        return "you to bring the agent back to the foreground" if process.status() == psutil.STATUS_STOPPED else ""
    except psutil.Error:
        return None

"""The two palettes. Drawings name ANSI colours, and these say what each one looks like."""

from rich.color import Color
from rich.terminal_theme import TerminalTheme
from textual.theme import Theme

_DARK = {
    "background": "#11151c",
    "panel": "#1b212c",
    "selected": "#1f2a3a",
    "foreground": "#d9dee7",
    "faint": "#475163",
    "red": "#ff7b72",
    "green": "#63d297",
    "yellow": "#f0bf5a",
    "blue": "#6aa7f8",
    "magenta": "#d99bff",
    "cyan": "#56d4dd",
}
_LIGHT = {
    "background": "#fbfaf7",
    "panel": "#ecebe6",
    "selected": "#e3edf3",
    "foreground": "#1c2129",
    "faint": "#aab0ba",
    "red": "#c62a2f",
    "green": "#177a46",
    "yellow": "#9a6200",
    "blue": "#3573cf",
    "magenta": "#8d3fc4",
    "cyan": "#08758a",
}
# Among 256 colours, the nearest to both the background and the panels is black. These greys are among them.
_DARK_OF_256 = _DARK | {"background": "#121212", "panel": "#262626"}


def _theme(name: str, colours: dict[str, str]) -> Theme:
    variables = {
        "scrollbar": colours["faint"],
        "scrollbar-background": colours["background"],
        "footer-key-foreground": colours["cyan"],
    }
    return Theme(
        name=name,
        dark=name == "dark",
        primary=colours["cyan"],
        accent=colours["cyan"],
        success=colours["green"],
        warning=colours["yellow"],
        error=colours["red"],
        foreground=colours["foreground"],
        background=colours["background"],
        surface=colours["background"],
        panel=colours["panel"],
        variables=variables,
    )


def _ansi(colours: dict[str, str]) -> TerminalTheme:
    def rgb(name: str) -> tuple[int, int, int]:
        return Color.parse(colours[name]).get_truecolor()

    seven = [rgb(name) for name in ("red", "green", "yellow", "blue", "magenta", "cyan", "foreground")]
    return TerminalTheme(rgb("background"), rgb("foreground"), [rgb("selected"), *seven], [rgb("faint"), *seven])


THEMES = _theme("dark", _DARK), _theme("light", _LIGHT)
DARK_OF_256 = _theme("dark", _DARK_OF_256)
ANSI_DARK, ANSI_LIGHT = _ansi(_DARK), _ansi(_LIGHT)

"""Reading a captured screen, in which dim text is marked by SGR sequences."""

import re

FAINT = "\0"
_SGR = re.compile(r"\x1b\[([\d;:]*)m")
_OTHER_ESCAPES = re.compile(r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")


def sgr_codes(parameters: list[int]) -> list[int]:
    """Without extended colours, whose numbers would pass for attributes."""
    codes, rest = [], iter(parameters or [0])
    for code in rest:
        if code in (38, 48, 58):
            for _ in range(3 if next(rest, 0) == 2 else 1):
                next(rest, 0)
        else:
            codes.append(code)
    return codes


def plain_and_solid(capture: str) -> tuple[list[str], list[str]]:
    """The lines as plain text, and again with each dim character replaced by FAINT."""
    plain, solid, dim = "", "", False
    for index, piece in enumerate(_SGR.split(_OTHER_ESCAPES.sub("", capture))):
        if index % 2:
            for code in sgr_codes([int(part or 0) for part in piece.split(";") if ":" not in part]):
                dim = code == 2 or (dim and code not in (0, 22))
        else:
            plain += piece
            solid += re.sub(r"\S", FAINT, piece) if dim else piece
    return plain.split("\n"), solid.split("\n")

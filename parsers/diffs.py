"""Edits, as people read them."""

_LONGEST_COMPARED = 200_000


def diff(before: str, after: str) -> str:
    from difflib import unified_diff

    old, new = before.splitlines(), after.splitlines()
    if len(before) + len(after) > _LONGEST_COMPARED:
        return "\n".join([*(f"-{line}" for line in old), *(f"+{line}" for line in new)])
    # The line numbers would count from the start of the snippet, not of the file.
    return "\n".join("@@" if line[:2] == "@@" else line for line in list(unified_diff(old, new, lineterm=""))[3:])

"""Which agent a command's SESSION means. Every command decides here, whatever list it chooses from."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from pitboard.support.errors import PitboardError

SESSION_HELP = "an id, a unique prefix, a title, a project or a branch"
# The SESSION of these commands may be on another host, which then runs the command.
FOR_HOSTS = ("handoff", "hold", "release", "priority", "show")
_MOST_LISTED = 8
Thing = TypeVar("Thing")


class Candidate(NamedTuple, Generic[Thing]):
    thing: Thing
    session: str
    names: Sequence[str]  # its full name first
    is_running: bool = False


def agent_names(project: str, branch: str, title: str) -> tuple[str, ...]:
    """Return all that the board calls an agent, its full name first."""
    names = [f"{project} · {title or 'untitled'}", project, title]
    if branch:
        names += [f"{project} · {branch}", branch]
    return tuple(filter(None, names))


def matching(wanted: str, candidates: Iterable[Candidate[Thing]], in_part: bool = True) -> list[Candidate[Thing]]:
    """Return the best fits: by id, a whole name, the start of an id, and with `in_part` a part of the full name.

    Where a name fits several, those that run win.
    """
    everyone, folded = list(candidates) if wanted else [], wanted.casefold()

    def by_name(fits: Callable[[Sequence[str]], bool]) -> list[Candidate[Thing]]:
        named = [each for each in everyone if each.names and fits([name.casefold() for name in each.names])]
        return [each for each in named if each.is_running] or named

    return (
        [each for each in everyone if each.session == wanted]
        or by_name(lambda names: folded in names)
        or [each for each in everyone if each.session.startswith(wanted)]
        or by_name(lambda names: in_part and folded in names[0])
    )


def the_one(wanted: str, matches: Sequence[Candidate[Thing]], noun: str) -> Thing:
    """Return the only match, of which there must be at least one. Raise an error that lists them if there are more."""
    if len(matches) > 1:
        listing = "".join(f"\n  {each.session}  {''.join(each.names[:1])}" for each in matches[:_MOST_LISTED])
        raise PitboardError(f"{wanted!r} fits {len(matches)} {noun}s.", f"Give an id:{listing}")
    return matches[0].thing

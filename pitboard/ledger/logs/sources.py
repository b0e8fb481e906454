"""Where logs are, and which account each folder belongs to."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pitboard.parsers.base import Format
from pitboard.parsers.lines import open_log, records
from pitboard.parsers.mutable_logs import last_change_ns
from pitboard.providers.interface import Provider
from pitboard.providers.registry import PROVIDERS, formats, in_use
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.files import real_path
from pitboard.system import SYSTEM


class Source(NamedTuple):
    """A folder of logs, or one log. Without a format, each file's content says what it is."""

    path: str
    root: str
    format: str | None
    holds_homes: bool = False  # its logs are in homes further down, which come and go


class LogFile(NamedTuple):
    path: str
    source: Source
    size: int
    mtime_ns: int
    inode: int


def homes(provider: Provider, config: Config) -> list[str]:
    """Return a provider's own home folders, and those in the config that have its layout."""
    configured = [path for path in _configured(config) if _provider_of(path) is provider]
    return list(dict.fromkeys([*provider.homes(), *configured]))


def _configured(config: Config) -> list[str]:
    by_account = [path for account in config.accounts.values() for path in account.folders]
    return [real_path(path) for path in (*config.sources.folders, *by_account)]


def _provider_of(home: str) -> Provider | None:
    """Return the first provider whose log folders are there. Order matters: Claude Code has a `sessions` folder too."""
    return next((provider for provider in PROVIDERS.values() if provider.is_home(home)), None)


def _in_home(provider: Provider, home: str) -> list[Source]:
    return [Source(place, home, provider.name) for place in provider.log_places(home)]


def worth_naming(sources: list[Source]) -> list[Source]:
    """Return the sources to name when saying where Pitboard looks: no side files, and no folders of a tool that is not
    on this machine.
    """
    used = {provider.name for provider in in_use()}
    return [
        source
        for source in sources
        if not source.format
        or (
            (source.format in used or os.path.exists(source.path))
            and os.path.basename(source.path) not in PROVIDERS[source.format].home_files
        )
    ]


def flat_folders(sources: list[Source]) -> set[str]:
    """Return the folders whose subfolders hold no logs, and may hold a great deal else."""
    return {source.path for source in sources if source.format and "" in PROVIDERS[source.format].log_folders}


def _above_homes(config: Config) -> list[Source]:
    """Return the configured folders that are no home themselves.

    The desktop app, for one, makes a home for each session.
    """
    streams = [real_path(path) for path in config.sources.streams]  # an account may list these too
    folders = dict.fromkeys(path for path in _configured(config) if path not in streams and not _provider_of(path))
    return [Source(path, path, None, holds_homes=True) for path in folders]


def _of_desktop_app(known: list[Source]) -> list[Source]:
    """Return the desktop app's folders, where it has any that the config does not lead to already."""
    folders = [real_path(folder) for folder in SYSTEM.desktop_app_folders() if os.path.isdir(folder)]
    return [
        Source(folder, folder, None, holds_homes=True)
        for folder in folders
        if not any((folder + os.sep).startswith(source.path + os.sep) for source in known)
    ]


def usual_sources(config: Config) -> list[Source]:
    sources = [
        s for provider in PROVIDERS.values() for home in homes(provider, config) for s in _in_home(provider, home)
    ]
    above = _above_homes(config)
    streams = [Source(path, path, None) for path in map(real_path, config.sources.streams)]
    return sources + above + _of_desktop_app(sources + above) + streams


def missing_folders(config: Config) -> list[str]:
    """Return the folders that the config names but that hold no logs now, such as an unmounted drive."""
    empty = [source.path for source in _above_homes(config) if not any(walk(source))]
    return empty + [path for path in map(real_path, config.sources.streams) if not os.path.exists(path)]


def unread_sessions(config: Config) -> list[PitboardError]:
    """Return a fault for each home whose sessions are kept in a way that Pitboard does not read."""
    found = (provider.unread_sessions(home) for provider in PROVIDERS.values() for home in homes(provider, config))
    return list(filter(None, found))


def unread_folders(config: Config) -> list[str]:
    """Return the board's notices of folders that hold no logs, or logs that cannot be read."""
    missing = [f"no logs in {path}" for path in missing_folders(config)]
    return missing + [str(fault).rstrip(".") for fault in unread_sessions(config)]


def _as_home(folder: str) -> list[Source]:
    """Return a folder's sources if it has a provider's layout.

    Its name is no proof: anyone may keep other logs in a folder called `sessions`.
    """
    sources = []
    for provider in PROVIDERS.values():
        found = [
            (log.path, accepts(source, log.path))
            for source in _in_home(provider, folder)
            if provider.is_home(folder) and os.path.isdir(source.path)
            for log in walk(source._replace(format=None))
        ]
        if any(is_own for _, is_own in found):
            if any(path.endswith(".jsonl") and not is_own for path, is_own in found):
                return []
            sources += [source for source in _in_home(provider, folder) if source.path.startswith(folder)]
    return sources


def named_sources(paths: list[str]) -> list[Source]:
    """Return the sources that `--from` names."""
    sources = []
    for given in paths:
        path = real_path(given)
        if not os.path.exists(path):
            raise PitboardError(f"--from {given}: there is no such file or folder.")
        if not os.access(path, os.R_OK):
            raise PitboardError(f"--from {given}: permission denied.")
        if not os.path.isdir(path) and not os.path.isfile(path):
            raise PitboardError(f"--from {given}: this is not a regular file.", "Save it to one first.")
        if os.path.isfile(path) and os.path.getsize(path) and not sniff(path):
            raise PitboardError(
                f"--from {given}: this is no log that Pitboard reads. It takes those of "
                f"{', '.join(provider.label for provider in PROVIDERS.values())}, and stream-json or OTLP JSON "
                "as UTF-8 with one record a line."
            )
        sources += _as_home(path) or [Source(path, path, None)]
    return sources


def sniff(path: str) -> Format | None:
    for provider in PROVIDERS.values():
        if os.path.basename(path) in provider.home_files:
            return provider.log
    for log in () if path.endswith(".jsonl") else formats().values():
        if log.mutable and log.mutable.recognises(path):
            return log
    with open_log(path) as file:
        every = list(formats().values())
        for record in islice(records(file), 200):
            for log in every:
                if log.recognises(record):
                    return log
    return None


def accepts(source: Source, path: str) -> bool:
    name = path.rpartition(os.sep)[2]
    if source.format:
        log = formats()[source.format]
        is_named = log.accepts(name) or log.accepts_place(path)
        return is_named and (log.folders is None or _may_hold_logs(source, os.path.dirname(path), directly=True))
    if source.holds_homes:
        below = path[len(source.path) :]
        return any(
            name in provider.home_files
            or provider.log.accepts_place(path)
            or (
                provider.log.accepts(name)
                and any(not folder or f"{os.sep}{folder}{os.sep}" in below for folder in provider.log_folders)
            )
            for provider in PROVIDERS.values()
        )
    return any(log.accepts(name) or log.accepts_place(path) for log in formats().values())


def _may_hold_logs(source: Source, folder: str, directly: bool = False) -> bool:
    """Tell whether a folder is worth walking.

    Tools keep much else beside their logs, such as copies of the user's files.
    """
    levels = formats()[source.format].folders if source.format and folder != source.path else None
    if levels is None:
        return True
    names = folder[len(source.path) :].split(os.sep)[1:]
    if len(names) > len(levels) or (directly and any(level != "*" for level in levels[len(names) :])):
        return False
    return all(level in ("*", name) for level, name in zip(levels, names, strict=False))


def look_at(path: str, source: Source) -> LogFile | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    regular = status.st_mode & 0o170000 == 0o100000  # reading a pipe would hang
    storable = path.isascii() or path == path.encode(errors="replace").decode()
    if not regular or not storable:
        return None
    changed = status.st_mtime_ns if path.endswith(".jsonl") else _last_change_ns(path, source, status)
    return LogFile(path, source, status.st_size, changed, status.st_ino >> 1)


def _last_change_ns(path: str, source: Source, status: os.stat_result) -> int:
    """Return when a log last changed, with the other files that it stands for."""
    logs = [formats()[source.format]] if source.format else formats().values()
    return max([last_change_ns(path, status), *(log.mutable.changed_ns(path) for log in logs if log.mutable)])


def walk(source: Source, folder: str | None = None) -> Iterator[LogFile]:
    """Yield every log under a source, or under one folder of it."""
    if not folder and (single := look_at(source.path, source)):
        yield single
        return
    pending, linked = [folder or source.path], set()
    while pending:
        if not _may_hold_logs(source, inside := pending.pop()):
            continue
        try:
            entries = list(os.scandir(inside))
        except OSError:
            continue
        for entry in entries:
            if accepts(source, entry.path) and (found := look_at(entry.path, source)):
                yield found
            elif entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            elif entry.is_symlink() and (target := os.path.realpath(entry.path)) not in linked:
                linked.add(target)  # followed once, so that a loop of links ends
                pending.append(entry.path)

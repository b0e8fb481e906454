"""Where logs are, and which account each folder belongs to."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pitboard.parsers.base import Format
from pitboard.parsers.lines import records
from pitboard.providers.interface import Provider
from pitboard.providers.registry import PROVIDERS, formats
from pitboard.support.config import Config
from pitboard.support.errors import PitboardError
from pitboard.support.files import real_path


class Source(NamedTuple):
    """A folder of logs, or one log. Without a format, each file's content says what it is."""

    path: str
    root: str
    format: str | None


class LogFile(NamedTuple):
    path: str
    source: Source
    size: int
    mtime_ns: int
    inode: int


def homes(provider: Provider, config: Config) -> list[str]:
    """A provider's own home folders, and those in the config that have its layout."""
    configured = [path for path in _configured(config) if _provider_of(path) is provider]
    return list(dict.fromkeys([*provider.homes(), *configured]))


def _configured(config: Config) -> list[str]:
    by_account = [path for account in config.accounts.values() for path in account.folders]
    return [real_path(path) for path in (*config.sources.folders, *by_account)]


def _provider_of(home: str) -> Provider | None:
    """The first provider whose log folders are there. Order matters: Claude Code has a `sessions` folder too."""
    return next(
        (a for a in PROVIDERS.values() if any(os.path.isdir(os.path.join(home, f)) for f in a.log_folders)), None
    )


def _in_home(provider: Provider, home: str) -> list[Source]:
    return [Source(os.path.join(home, folder), home, provider.log.name) for folder in provider.log_folders]


def usual_sources(config: Config) -> list[Source]:
    sources = [
        s for provider in PROVIDERS.values() for home in homes(provider, config) for s in _in_home(provider, home)
    ]
    return sources + [Source(path, path, None) for path in map(real_path, config.sources.streams)]


def missing_folders(config: Config) -> list[str]:
    """Folders that the config names but that hold no logs now, such as an unmounted drive."""
    streams = [real_path(path) for path in config.sources.streams]  # an account may list these too
    homeless = [path for path in _configured(config) if path not in streams and not _provider_of(path)]
    return homeless + [path for path in streams if not os.path.exists(path)]


def named_sources(paths: list[str]) -> list[Source]:
    """For `--from`."""
    sources = []
    for given in paths:
        path = real_path(given)
        if not os.path.exists(path):
            raise PitboardError(f"--from {given}: there is no such file or folder.")
        if not os.access(path, os.R_OK):
            raise PitboardError(f"--from {given}: permission denied.")
        if not os.path.isdir(path) and not os.path.isfile(path):
            raise PitboardError(f"--from {given}: this is not a regular file. Save it to one first.")
        if os.path.isfile(path) and os.path.getsize(path) and not sniff(path):
            raise PitboardError(
                f"--from {given}: this is no log that Pitboard reads. It takes UTF-8 with one JSON record a line: "
                f"{', '.join(provider.label for provider in PROVIDERS.values())}, stream-json or OTLP JSON."
            )
        provider = _provider_of(path)
        sources += _in_home(provider, path) if provider else [Source(path, path, None)]
    return sources


def accounts_by_root(config: Config) -> dict[str, str]:
    """Folders that are not listed belong to the account ""."""
    return {real_path(path): name for name, account in config.accounts.items() for path in account.folders}


def sniff(path: str) -> Format | None:
    with open(path, "rb") as file:
        for record in islice(records(file), 200):
            for log in formats().values():
                if log.recognises(record):
                    return log
    return None


def accepts(source: Source, name: str) -> bool:
    if source.format:
        return formats()[source.format].accepts(name)
    return any(log.accepts(name) for log in formats().values())


def look_at(path: str, source: Source) -> LogFile | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    regular = status.st_mode & 0o170000 == 0o100000  # reading a pipe would hang
    storable = path.isascii() or path == path.encode(errors="replace").decode()
    return (
        LogFile(path, source, status.st_size, status.st_mtime_ns, status.st_ino >> 1) if regular and storable else None
    )


def walk(source: Source, folder: str | None = None) -> Iterator[LogFile]:
    """Every log under a source, or under one folder of it."""
    if not folder and (single := look_at(source.path, source)):
        yield single
        return
    pending, linked = [folder or source.path], set()
    while pending:
        try:
            entries = list(os.scandir(pending.pop()))
        except OSError:
            continue
        for entry in entries:
            if accepts(source, entry.name) and (found := look_at(entry.path, source)):
                yield found
            elif entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            elif entry.is_symlink() and (target := os.path.realpath(entry.path)) not in linked:
                linked.add(target)  # followed once, so that a loop of links ends
                pending.append(entry.path)

"""Looking at the bytes that Pitboard leaves on the disk."""

from pathlib import Path


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def files_with(words, folder):
    return [path for path, content in contents(folder).items() if words.encode() in content]

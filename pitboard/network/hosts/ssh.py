"""The ssh command for a host, and what its failures mean."""

import os
import re
from typing import NamedTuple

from pitboard import __version__
from pitboard.support.config import Host
from pitboard.support.masking import mask
from pitboard.support.text import one_line

# These override the user's ssh config, so that ssh never prompts and the host has no way back to this machine.
_OPTIONS = (
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "GSSAPIDelegateCredentials=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "ControlMaster=no",  # It uses a master that is there, and leaves none behind.
)
_USAGE_ERROR = 2
_CANNOT_RUN = (126, 127)  # the shell's statuses for a command that is not executable, or not found
_SSH_FAILED = 255
_LONGEST_CAUSE = 200


class HostFault(NamedTuple):
    """Why a host is not on the board, and what to do about it."""

    cause: str
    cure: str
    is_lasting: bool = False  # Only a person can mend it, so trying again soon is useless.

    @property
    def words(self) -> str:
        return f"{self.cause}. {self.cure}"


class HostError(Exception):
    def __init__(self, cause: str, cure: str, is_lasting: bool = False) -> None:
        self.fault = HostFault(cause, cure, is_lasting)


def destination(name: str, host: Host) -> str:
    return host.ssh or name


def command(name: str, host: Host) -> list[str]:
    options = [part for option in _OPTIONS for part in ("-o", option)]
    return ["ssh", "-T", *options, "--", destination(name, host), f"{host.command} remote"]


def environment() -> dict[str, str]:
    """Return ssh's environment. It forbids password dialogs, because BatchMode does not reach a jump host's ssh."""
    return os.environ | {"SSH_ASKPASS_REQUIRE": "never"}


def other_version(words: str) -> HostError:
    return HostError(f"it runs {words}", f"Install the same Pitboard on both; this is {__version__}.", is_lasting=True)


def failure(name: str, host: Host, status: int | None, errors: str, was_connected: bool) -> HostError:
    """Work out the cause and the cure from ssh's exit status and standard error."""
    ssh = f"`ssh {destination(name, host)}`"
    last_line = one_line(mask(errors.strip().rpartition("\n")[2]), _LONGEST_CAUSE).rstrip(".")
    if status in _CANNOT_RUN:
        cure = f'Install it there, and give its full path under [hosts.{name}]: command = "~/.local/bin/pitboard".'
        return HostError(f"`{host.command}` is not on the PATH that ssh gets there", cure, is_lasting=True)
    if status == _USAGE_ERROR and re.search(r"(invalid choice:|unknown command) 'remote'", errors):
        return other_version("an older Pitboard")
    if status == _SSH_FAILED and "Host key verification failed" in errors:
        cure = f"Run {ssh} once, and check the key."
        return HostError("its host key is unknown or has changed", cure, is_lasting=True)
    if status == _SSH_FAILED and re.search("Permission denied|Too many authentication failures", errors):
        cure = f"Make {ssh} work without a prompt, with ssh-copy-id and ssh-add."
        return HostError("it takes none of your keys", cure, is_lasting=True)
    if was_connected and (status in (0, _SSH_FAILED) or not last_line):
        return HostError("the connection was lost", "It is tried again.")
    if status == _SSH_FAILED:
        cause = last_line.removeprefix("ssh: ") or "ssh failed"
        return HostError(cause, f"Check that it is up, and that {ssh} works.")
    cause = last_line.removeprefix("pitboard: ") or f"`{host.command} remote` ended with status {status}"
    return HostError(cause, "Run `pitboard doctor` there.", is_lasting=not was_connected)

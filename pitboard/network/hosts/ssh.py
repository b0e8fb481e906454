"""The ssh command for a host, and what its failures mean."""

import os
import re
from typing import NamedTuple

from pitboard import __version__
from pitboard.support.config import Host
from pitboard.support.masking import mask
from pitboard.support.text import one_line

# These come before the user's config, which gives all else. None leaves the host a way back to this machine.
_OPTIONS = (
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "GSSAPIDelegateCredentials=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "ControlMaster=no",  # it uses a master that is there, and leaves none behind
)


class HostFault(NamedTuple):
    cause: str
    cure: str
    is_lasting: bool = False  # only a person can mend it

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
    """BatchMode does not reach the ssh of a jump host, which could open a dialog."""
    return os.environ | {"SSH_ASKPASS_REQUIRE": "never"}


def other_version(words: str) -> HostError:
    return HostError(f"it runs {words}", f"Install the same Pitboard on both; this is {__version__}.", is_lasting=True)


def failure(name: str, host: Host, status: int | None, said: str, was_connected: bool) -> HostError:
    """From ssh's exit status and standard error."""
    ssh = f"`ssh {destination(name, host)}`"
    last = one_line(mask(said.strip().rpartition("\n")[2]), 200).rstrip(".")
    if status in (126, 127):
        cure = f'Install it there, and give its full path under [hosts.{name}]: command = "~/.local/bin/pitboard".'
        return HostError(f"`{host.command}` is not on the PATH that ssh gets there", cure, is_lasting=True)
    if status == 2 and re.search(r"(invalid choice:|unknown command) 'remote'", said):
        return other_version("an older Pitboard")
    if status == 255 and "Host key verification failed" in said:
        return HostError("its host key is unknown or has changed", f"Run {ssh} once, and check the key.", True)
    if status == 255 and re.search("Permission denied|Too many authentication failures", said):
        cure = f"Make {ssh} work without a prompt, with ssh-copy-id and ssh-add."
        return HostError("it takes none of your keys", cure, is_lasting=True)
    if was_connected and (status in (0, 255) or not last):
        return HostError("the connection was lost", "It is tried again.")
    if status == 255:
        return HostError(last.removeprefix("ssh: ") or "ssh failed", f"Check that it is up, and that {ssh} works.")
    cause = last.removeprefix("pitboard: ") or f"`{host.command} remote` ended with status {status}"
    return HostError(cause, "Run `pitboard doctor` there.", is_lasting=not was_connected)

"""A real sshd on loopback, with its own keys, user and config, and machines behind it that are folders."""

import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager, suppress

import psutil

from tests.logs import Transcript
from tests.network.servers import PITBOARD, UNPACKED, free_port, lacking, program, running
from tests.rollouts import Rollout


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


class Machine:
    """Its `pitboard` is in ~/.local/bin, which is not on the PATH that ssh gives."""

    def __init__(self, folder):
        self.name, self.folder, self.claude = folder.name, folder, folder / ".claude"
        self.home = folder / "pitboard"
        self.claude.mkdir(parents=True)
        self.env = {"HOME": str(folder), "PITBOARD_HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        self.start = shlex.join(["env", "-i", *(f"{name}={value}" for name, value in self.env.items()), *PITBOARD])
        self.command = script(folder / ".local/bin/pitboard", f'exec {self.start} "$@"')

    @property
    def config(self):
        return f'[hosts.{self.name}]\nssh = "{self.name}"\ncommand = "{self.command}"\ntimeout = 60\n'

    def transcript(self, *arguments, **options):
        return Transcript(self.claude, *arguments, **options)

    def rollout(self, **options):
        return Rollout(self.folder / ".codex", **options)

    def run(self, *arguments, given=None):
        return subprocess.run(
            [self.command, *arguments], input=given, capture_output=True, text=True, check=True
        ).stdout


class Sshd:
    def __init__(self, folder, process):
        self.folder, self._process = folder, psutil.Process(process.pid)
        self.bin = folder / "bin"  # its `ssh` is the real one, with a config that knows only this server

    def remote_ends(self):
        found = []
        for child in self._process.children(recursive=True):
            with suppress(psutil.Error):
                found += [child] * (child.cmdline()[-2:] == ["pitboard", "remote"])
        return found

    def cut_connections(self):
        for child in self._process.children(recursive=True):
            with suppress(psutil.Error):
                if child.name().startswith("sshd"):
                    child.kill()


@contextmanager
def sshd(folder):
    """Every name leads to it, but `down`, `stranger` (who has the wrong key) and `unknown` (whose key is not known)."""
    port, client = free_port(), program("ssh")
    libraries = [*UNPACKED.glob("lib/*/libnss_wrapper.so")] or lacking("nss_wrapper")
    for key in ("host", "user", "stranger"):
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    # sshd treats root apart, and a user of the test's own keeps it from anyone's real home folder.
    as_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] * (os.getuid() == 0)
    if as_user and (not shutil.which("unshare") or subprocess.run([*as_user, "true"]).returncode):
        as_user = []
        os.makedirs("/run/sshd", exist_ok=True)
    user, group = (1000, 1000) if as_user else (os.getuid(), os.getgid())
    files = {
        "passwd": f"dev:*:{user}:{group}::{folder}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n",
        "group": f"dev:x:{group}:\n",
        "known_hosts": f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}",
        "sshd_config": f"""ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub
            PidFile none\nStrictModes no\nUsePAM no\nMaxStartups 50\n""",
        "ssh_config": f"""Host down\nPort {free_port()}\nHost unknown\nUserKnownHostsFile {folder}/nobody
            Host stranger\nIdentityFile {folder}/stranger\nHost * !stranger\nIdentityFile {folder}/user
            Host *\nHostName 127.0.0.1\nPort {port}\nUser dev\nUserKnownHostsFile {folder}/known_hosts
            IdentitiesOnly yes\nIdentityAgent none\nGlobalKnownHostsFile /dev/null\n""",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    script(folder / "bin" / "ssh", f'exec {client} -F {folder}/ssh_config "$@"')
    env = {"LD_PRELOAD": str(libraries[0]), "LD_LIBRARY_PATH": str(libraries[0].parent), "PATH": os.environ["PATH"]}
    env |= {"NSS_WRAPPER_PASSWD": f"{folder}/passwd", "NSS_WRAPPER_GROUP": f"{folder}/group"}
    command = [*as_user, program("sshd"), "-D", "-f", folder / "sshd_config", "-E", folder / "log"]
    with running(*command, port=port, env=env) as process:
        server = Sshd(folder, process)
        try:
            yield server
        finally:
            server.cut_connections()

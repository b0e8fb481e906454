"""A long scan, in a process of its own: it can use every core, and the monitor keeps its keys and its small memory."""

import os
import subprocess
import threading
from collections.abc import Callable

from pitboard.support import background
from pitboard.support.home import Home


class ScanProcess:
    def __init__(self, home: Home, wake: Callable[[], None]) -> None:
        self.fraction = 0.0
        self.finished = False
        self.fault = ""
        self._process = subprocess.Popen(
            background.command("pitboard", "ingest", "--progress"),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=background.environment(home),
            text=True,
            errors="replace",
        )
        threading.Thread(target=self._follow, args=(wake,), daemon=True).start()

    def _follow(self, wake: Callable[[], None]) -> None:
        last_words = ""
        with self._process:
            for line in self._process.stdout or ():
                read, _, total = line.strip().partition(" ")
                if read.isdecimal() and total.isdecimal():
                    self.fraction = min(1.0, int(read) / max(1, int(total)))
                    wake()
                else:
                    last_words = line.strip().removeprefix("pitboard: ")
        if self._process.returncode != os.EX_OK:
            self.fault = last_words or "The scan was killed. It goes on from where it stopped."
        self.finished = True
        wake()

    def stop(self) -> None:
        self._process.terminate()

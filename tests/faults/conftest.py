import random
import subprocess
import sys

import pytest

from tests.logs import encode, use


@pytest.fixture
def history(transcript):
    """40 MB: enough for the scan to use several processes and several commits. Gives its true totals."""
    dice, calls, output = random.Random(5), 0, 0
    for _ in range(40):
        log, tool = transcript(), use("Read")
        pair = encode(log.call(tool, id="CALL", output=12345)) + encode(log.result(tool, "x" * 4000))
        amounts = [dice.randint(1, 999) for _ in range(220)]
        log.path.write_bytes(
            b"".join(
                pair.replace(b"CALL", b"%d" % (calls + n))
                .replace(b"toolu_", b"t%d-" % (calls + n))
                .replace(b'"output_tokens":12345', b'"output_tokens":%d' % amount)
                for n, amount in enumerate(amounts)
            )
        )
        calls, output = calls + len(amounts), output + sum(amounts)
    return {"model_calls": calls, "tool_calls": calls, "output": output}


@pytest.fixture
def start():
    """Pitboard as a process of its own, after `first` has run in it."""

    def launch(*arguments, first="", **options):
        code = f"import resource\n{first}\nfrom pitboard.cli.main import run\nrun()"
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([sys.executable, "-c", code, *arguments], text=True, **pipes, **options)

    return launch

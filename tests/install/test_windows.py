import subprocess
import sys

import pytest

AS_ON_WINDOWS = "import sys; sys.platform = 'win32'; sys.modules.update(fcntl=None, termios=None); "


@pytest.mark.parametrize("code", ["import pitboard.__main__", "from pitboard.sdk import Meter"])
def test_it_names_wsl(code):
    done = subprocess.run([sys.executable, "-c", AS_ON_WINDOWS + code, "status"], capture_output=True, text=True)
    assert done.returncode == 1 and "WSL" in done.stderr.splitlines()[-1]

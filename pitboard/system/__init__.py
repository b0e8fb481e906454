"""Everything that differs between Linux, macOS and Windows. No other package asks which system it is on."""

import sys

from pitboard.system.interface import System

if sys.platform == "win32":
    from pitboard.system.windows import Windows as _ThisSystem
elif sys.platform == "darwin":
    from pitboard.system.macos import MacOS as _ThisSystem
else:
    from pitboard.system.linux import Linux as _ThisSystem

SYSTEM: System = _ThisSystem()

"""The functions of Windows that Python does not offer, with their types."""

import ctypes
import sys
from ctypes import wintypes
from typing import Any

assert sys.platform == "win32"

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)


def _declare(name: str, result: type, *arguments: type) -> Any:
    function = getattr(_kernel32, name)
    function.restype = result
    function.argtypes = arguments
    return function


_BOOL, _DWORD, _HANDLE, _POINTER, _TEXT = (
    wintypes.BOOL,
    wintypes.DWORD,
    wintypes.HANDLE,
    wintypes.LPVOID,
    wintypes.LPCWSTR,
)
close_handle = _declare("CloseHandle", _BOOL, _HANDLE)
create_event = _declare("CreateEventW", _HANDLE, _POINTER, _BOOL, _BOOL, _TEXT)
create_file = _declare("CreateFileW", _HANDLE, _TEXT, _DWORD, _DWORD, _POINTER, _DWORD, _DWORD, _HANDLE)
get_computer_name = _declare("GetComputerNameExW", _BOOL, _DWORD, wintypes.LPWSTR, _POINTER)
get_process_times = _declare("GetProcessTimes", _BOOL, _HANDLE, _POINTER, _POINTER, _POINTER, _POINTER)
lock_file = _declare("LockFileEx", _BOOL, _HANDLE, _DWORD, _DWORD, _DWORD, _DWORD, _POINTER)
open_event = _declare("OpenEventW", _HANDLE, _DWORD, _BOOL, _TEXT)
open_process = _declare("OpenProcess", _HANDLE, _DWORD, _BOOL, _DWORD)
set_event = _declare("SetEvent", _BOOL, _HANDLE)
wait_for = _declare("WaitForSingleObject", _DWORD, _HANDLE, _DWORD)

ERROR_LOCK_VIOLATION = 33
EVENT_MODIFY_STATE = 0x2
INFINITE = 0xFFFFFFFF
INVALID_HANDLE = _HANDLE(-1).value
LOCK_EXCLUSIVE = 0x2
LOCK_FAIL_IMMEDIATELY = 0x1
OPEN_ALWAYS = 4
PROCESS_QUERY_LIMITED_INFORMATION = 0x1000
READ_AND_WRITE = 0xC0000000
SHARE_EVERYTHING = 0x7  # reading, writing and removing
SYNCHRONIZE = 0x100000
WAIT_TIMEOUT = 0x102


def host_name() -> str:
    """Return what `socket.gethostname` does, without the time that its import takes."""
    physical_dns_name, name = 5, ctypes.create_unicode_buffer(256)
    get_computer_name(physical_dns_name, name, ctypes.byref(_DWORD(len(name))))
    return name.value


class Overlapped(ctypes.Structure):
    _fields_ = (
        ("internal", _POINTER),
        ("internal_high", _POINTER),
        ("offset", _DWORD),
        ("offset_high", _DWORD),
        ("event", _HANDLE),
    )

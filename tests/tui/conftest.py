import asyncio
import inspect
import time
from contextlib import asynccontextmanager

import pytest

from pitboard.ledger.workspace import Workspace
from pitboard.tui.app import Monitor


def pytest_pyfunc_call(pyfuncitem):
    if inspect.iscoroutinefunction(pyfuncitem.obj):
        names = inspect.signature(pyfuncitem.obj).parameters
        asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True
    return None


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, self.screen
            await self.pilot.pause(0.02)

    async def sees(self, *phrases):
        await self.until(lambda: all(phrase in self.screen for phrase in phrases))

    async def click(self, phrase, times=1):
        await self.sees(phrase)
        await self.pilot.pause()  # until the layout has settled
        y, line = next((y, line) for y, line in enumerate(self.screen.split("\n")) if phrase in line)
        await self.pilot.click(offset=(line.index(phrase), y), times=times)


@pytest.fixture
def monitor():
    @asynccontextmanager
    async def opened(width=100, height=30):
        async with Monitor(Workspace.open()).run_test(size=(width, height), notifications=True) as pilot:
            await (user := User(pilot)).until(lambda: pilot.app.board.looked_in)
            yield user

    return opened


@pytest.fixture
def live(transcript):
    def start(title, project="api", **usage):
        # Each line moves the log's clock on, and its call must not lie in the future.
        log = transcript(cwd=f"/home/dev/{project}", at=time.time() - 5)
        log.prompt(title)
        log.call(**usage)
        log.register()
        return log

    return start

"""Builds conversations whose usage behaves as the prompt cache does."""

import itertools

from pitboard.control.rotation import wording
from pitboard.ledger import spool
from pitboard.support.home import Home
from pitboard.support.text import CHARACTERS_PER_TOKEN
from tests.logs import use

START = 20_000
LONG_AGO = 1_780_000_000  # 2026-05-28 20:26:40 UTC
# Opus 5.6, in dollars per token.
READ, WRITE_5M, WRITE_1H, OUTPUT = 0.2e-6, 5e-6, 8e-6, 20e-6
_steps = itertools.count()


def filler(tokens):
    return "x" * round(tokens * CHARACTERS_PER_TOKEN)


class Talk:
    """Each call reads what the last one held, unless the cache has expired, and writes what is new."""

    def __init__(self, log, start=START, hour=True):
        self.log, self.hour = log, hour
        self.held, self.new = 0, start

    def call(self, *blocks, wait=0, cold=False, output=100, **fields):
        self.log.at += wait
        context = self.held + self.new
        read = 0 if cold or wait > (3600 if self.hour else 300) else self.held
        self.log.call(*blocks, input=0, output=output, read=read, write=context - read, hour=self.hour, **fields)
        self.held, self.new = context, output
        return self

    def tool(self, name, result=0, failed=False, call=None, **arguments):
        self.call(block := use(name, **arguments), **(call or {}))
        self.log.result(block, filler(result), failed)
        self.new += result
        return block

    def work(self, calls, result=900, **call):
        """The context grows by 1,000 tokens a call, and no command is run twice."""
        for _ in range(calls):
            self.tool("Bash", result, call=call, command=f"cat part{next(_steps)}")
        return self

    def task(self, calls, prompt="Carry on", **options):
        self.log.prompt(prompt)
        return self.work(calls - 1, **options).call("Done.")

    def skill(self, name, tokens):
        self.tool("Skill", skill=name)
        self.log.prompt(f"Base directory for this skill: /skills/{name}\n{filler(tokens)}", isMeta=True)
        self.new += tokens

    def hook(self, name, tokens):
        context = {"type": "hook_additional_context", "hookName": name, "content": [filler(tokens)]}
        self.log.add("attachment", attachment=context)
        self.new += tokens

    def compact(self, to=START):
        self.log.compact(self.held)
        self.held, self.new = 0, to

    def rotate_in_place(self, cause="key", to=START):
        log = self.call("Done.").log
        link = (log.session, log.session, log.at + 0.5, cause, "", "")
        spool.leave(Home.find(), str(log.config), "claude", rotations=[link])
        self.compact(to)
        return self

    def rotate(self, cause="key", name="", resumes=True, recorded=True):
        old = self.call("## Objective").log
        new = type(old)(old.config, cwd=old.cwd, at=old.at + 5)
        if recorded:
            link = (old.session, new.session, new.at, cause, "handoff.md", name)
            spool.leave(Home.find(), str(old.config), "claude", rotations=[link])
        if resumes:
            new.prompt(wording.resume("handoff.md"))
        return Talk(new, hour=self.hour)

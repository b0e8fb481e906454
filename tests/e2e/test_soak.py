"""A seeded race of typing, dialogs, Esc, rewinds, undos and kill -9 against rotation.

SOAK_ROUNDS, SOAK_SEED and SOAK_ONLY vary it.
"""

import os
import random
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from pitboard.control.rotation.wording import TAG
from tests.e2e.in_place import blocks_of, calls, rewind_to
from tests.e2e.rotating import ASK, HANDOFF, command_line, rotation, sessions, set_up, status
from tests.rig.driver import wait
from tests.rig.mock_api import bash, say

pytestmark = pytest.mark.usefixtures("tmux")
DISTURBANCES = ("draft", "prompt", "dialog", "esc", "rewind", "undo", "kill bridge", "kill worker")
LAST_STAGES = ("ready", "clearing")
CONTEXT = 30_000  # the mock's own grows with every call, and would fill the window in a long soak


def new_blocks(request):
    """Return what follows the last reply, or the handoff behind a kept dialogue."""
    found = []
    for role, block in blocks_of(request):
        found.append(str(block.get("text") or block.get("content")))
        if role == "assistant" or f"{TAG} The messages above" in found[-1]:
            found = []
    return found


class Soak:
    def __init__(self, rig, seed):
        self.rig, self.random = rig, random.Random(seed)
        self.steps, self.task, self.finished = [], "", set()
        self.standing, self.undone = [], []
        self.delays = random.Random(seed + 1)
        rig.mock.respond = self.respond
        self.pane = rig.claude()

    def respond(self, request):
        """The model's memory of its task is here, so a task is stranded only if nothing calls the model."""
        if ASK in request.news:
            return say(HANDOFF, delay=self.delays.uniform(0, 1.2))
        if self.steps:
            return say(self.steps.pop(0), delay=self.delays.uniform(0.1, 0.5), cache_read=CONTEXT)
        self.finished.add(self.task)
        return say("Finished.", cache_read=CONTEXT)

    def session(self):
        return self.rig.registry()[0]["sessionId"]

    def round(self, number, disturbance):
        rig, pane, text = self.rig, self.pane, f"TEXT-{number}-END"
        self.task = f"TASK-{number}-END"
        self.steps = [bash(f"echo {step}") for step in range(self.random.randint(2, 5))]
        if disturbance == "dialog":
            self.steps.insert(self.random.randint(1, len(self.steps)), bash(f"touch approved-{number}"))
        pane.submit(self.task)
        wait(lambda: self.deliveries(self.task), explain=pane.screen)
        session = self.session()
        self.check_history(number, session)
        wait(
            lambda: not any(shown["rotation"] and shown["rotation"]["stage"] in LAST_STAGES for shown in sessions(rig))
        )
        # A session that has made no call yet, as after a typed rotation, cannot be rotated.
        wait(lambda: any(shown["id"] == session and shown["cache_cold_at"] for shown in sessions(rig)))
        rig.pitboard("handoff", session, "--use", self.random.choice(["agent", "agent", "extracted"]))
        time.sleep(self.random.uniform(0, 1.8))
        self.disturb(disturbance, number, text)

        if disturbance != "esc":
            wait(lambda: self.task in self.finished, 90, lambda: self.explain(number, session))
        if disturbance == "draft":
            pane.wait_for(text)
            assert not self.deliveries(text)
            pane.press("Enter")
        if disturbance in ("draft", "prompt"):
            wait(lambda: self.deliveries(text), 90, lambda: self.explain(number, session))
        outcome = self.settle(number, session)
        for sent in (self.task, text) if disturbance in ("draft", "prompt") else (self.task,):
            assert len(self.deliveries(sent)) == 1, self.explain(number, session)
            first = next(request for request in calls(rig) if sent in request.text)
            assert first.text.count(sent) == 1, first.text
        if disturbance == "esc":
            pane.press("C-u")  # Esc may have put the prompt back
        elif disturbance == "rewind" and outcome == "in_place done":
            rewind_to(pane, self.task)
            self.undone.append(self.task)
        else:
            self.standing.append(self.task)
        if disturbance == "undo" and outcome == "in_place done":
            assert rig.pitboard("handoff", session, "--undo", "--wait", "--json")["stage"] == "done"
            wait(lambda: self.session() != session, explain=pane.screen)
        return outcome

    def check_history(self, number, session):
        """Every earlier task is still there, or in the handoff's file, and none that was rewound."""
        request = next(request for request in calls(self.rig) if self.task in request.text)
        assert not [task for task in self.undone if task in request.text], self.explain(number, session)
        if "First of all, read the whole" not in request.text:
            assert not [task for task in self.standing if task not in request.text], self.explain(number, session)

    def disturb(self, disturbance, number, text):
        if disturbance == "draft":
            self.pane.type(text)
        elif disturbance == "prompt":
            self.pane.submit(text)
        elif disturbance == "esc":
            self.pane.press("Escape")
        elif disturbance == "dialog":
            wait(lambda: status(self.rig) == "waiting", explain=self.pane.screen)
            time.sleep(1.5)
            assert status(self.rig) == "waiting" and not (self.rig.project / f"approved-{number}").exists()
            self.pane.press("Enter")
        elif disturbance.startswith("kill"):
            for process in self.rig.processes():
                if any(word.endswith(disturbance.split()[1]) for word in command_line(process)):
                    with suppress(psutil.Error):
                        process.kill()

    def deliveries(self, text):
        """As a prompt. Later handoffs quote it, which is their job."""
        fresh = (block for request in calls(self.rig) for block in new_blocks(request))
        return [block for block in fresh if text in block and TAG not in block]

    def settle(self, number, session):
        def is_over():
            sessions(self.rig)  # looking is what replaces a dead worker
            record = rotation(self.rig, session)
            # After Esc, a rotation goes on only with the next round's prompt.
            return (record["stage"] in ("done", "ended") or record["awaits_prompt"]) and status(self.rig) == "idle"

        wait(is_over, 90, lambda: self.explain(number, session))
        while (served := len(self.rig.mock.served())) and (time.sleep(1) or len(self.rig.mock.served()) > served):
            pass
        ended = rotation(self.rig, session)
        return f"{ended['method']} {ended['stage']} {ended['waiting_for'].partition(' (')[0]}".strip()

    def explain(self, number, session):
        log = (self.rig.home / "pitboard.log").read_text()
        sent = [(role, block.get("text", "")[:60]) for call in calls(self.rig)[-1:] for role, block in blocks_of(call)]
        return f"round {number}: {rotation(self.rig, session)}\n{log}\n{sent[-12:]}\n{self.pane.screen()}"


ROUNDS = int(os.environ.get("SOAK_ROUNDS", len(DISTURBANCES)))


@pytest.mark.timeout(300 + 20 * ROUNDS)
def test_no_dialog_is_answered_no_text_is_lost_or_doubled_and_no_task_is_stranded(rig):
    set_up(rig, plugin=True)
    soak, outcomes = Soak(rig, int(os.environ.get("SOAK_SEED", 1))), Counter()
    for number in range(ROUNDS):
        disturbance = os.environ.get("SOAK_ONLY") or DISTURBANCES[number % len(DISTURBANCES)]
        outcomes[soak.round(number, disturbance)] += 1
        del rig.mock.requests[:]
    print(outcomes)
    assert outcomes["in_place done"] and (rig.home / "pitboard.log").read_text() == ""

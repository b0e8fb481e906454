"""Answering a plugin's requests: read what bears on each, decide, and then act."""

import os
import time

from pitboard.control import processes
from pitboard.control.bridge import guards
from pitboard.control.bridge.dialogs import Dialogs
from pitboard.control.bridge.figures import PushedFigures
from pitboard.control.bridge.holds import PluginHolds
from pitboard.control.bridge.hooks import HookStandIn
from pitboard.control.bridge.routing import Router
from pitboard.control.bridge_protocol import Do, Order, Request, RequestKind
from pitboard.control.rotation import cold_return, records
from pitboard.control.rotation.state import Method, Rotation, Stage
from pitboard.ledger import spool
from pitboard.parsers.base import Json, string
from pitboard.providers.hooks import AgentProcess, Author, Pending
from pitboard.providers.interface import RunState
from pitboard.providers.plugin import Audience, KeptHistory, Plugin
from pitboard.providers.registry import PROVIDERS
from pitboard.support import background
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home

_HOST_ANSWER_SECONDS = 20


class Bridge:
    def __init__(self, home: Home, provider: str, plugin: Plugin, audience: Audience) -> None:
        self._home = home
        self._provider = provider
        self._plugin = plugin
        self._audience = audience
        self._figures, self._router = PushedFigures(home, provider, plugin), Router(home, plugin)
        self.holds = PluginHolds(home, provider, plugin)
        self._stand_in = HookStandIn(home, provider, plugin)
        self._routed_session = ""  # whose present conversation has had its route chosen
        self._offer: cold_return.ColdOffer | None = None
        self._offered_at_revision = 0
        self._status = ""
        self.dialogs = Dialogs(home, provider, plugin)
        self._process: AgentProcess | None = None  # kept here, since its file goes when the agent does
        self._is_mid_task = self._has_ended = False

    def answer(self, request: Request, payload: Json) -> Order:
        order = Order()
        if request.kind in (RequestKind.BEFORE_CALL, RequestKind.IDLE):
            self._is_mid_task = request.running
            self._has_ended = self._has_ended and not request.running  # a clear ends one session and begins another
            self._process = processes.load(self._home, self._plugin.pid) or self._process
        if request.kind is not RequestKind.STATE:
            request = request._replace(dialog=request.dialog or self.dialogs.is_open)
        if request.kind is RequestKind.MEASURE:
            self._figures.measured(request.session, payload)
        elif request.kind is RequestKind.TELEMETRY:
            self._figures.called(payload, request.forking)
        elif request.kind is RequestKind.STATE:
            self.dialogs.changed(request.dialog, self._plugin.waiting_for(payload))
        elif request.kind is RequestKind.ANSWERED:
            self.holds.answered(request.session, payload)
        elif request.kind is RequestKind.HOOK:
            order = self._stand_in.answer(request, payload)
        elif request.kind is RequestKind.HINT:
            order = Order(text=self._hint(request))
        elif request.kind is RequestKind.GUARDS:
            order = guards.in_force(self._home)
        elif request.kind is RequestKind.FAILED:
            order = guards.after_failure(self._home, self._plugin, payload)
        elif request.tool:
            step = Pending.LAUNCH if request.kind is RequestKind.LAUNCH else Pending.TOOL
            order = self.holds.before(request, step, *request.tool)
        elif request.kind is RequestKind.END:
            self._ended(request, payload)
        elif request.kind is RequestKind.PROMPT:
            author = self._plugin.author(payload)
            if author is Author.RESET and self.holds.was_resumed(request.session):
                return Order(Do.DROP, "Pitboard has already resumed this agent after the limit.")
            if (order := self._before_prompt(request, author, payload)).do is Do.GO:
                sender = Author.PERSON if self._is_person(author) else author
                self.holds.prompted(request.session, sender, string(payload.get("text")))
        elif request.kind is RequestKind.BEFORE_CALL:
            order = self._before_call(request)._replace(wants_meters=self.holds.wants_meters())
        elif request.kind in (RequestKind.IDLE, RequestKind.REPLACED):
            if not request.running:
                self.holds.turn_ended()
            order = self._rotate(request)
        return order._replace(status=" · ".join(filter(None, (self.holds.status, self._status))))

    def close(self) -> None:
        """End its holds, and see to an alert if the plugin has gone because the agent is dying."""
        entry = PROVIDERS[self._provider].running_as(self._plugin.root, self._plugin.pid)
        if not self._has_ended and (self._is_mid_task or (entry and entry.state is RunState.WORKING)):
            self._watch_for_death()
        self.holds.close()

    def _hint(self, request: Request) -> str:
        process = processes.load(self._home, self._plugin.pid)
        has_reader = self._audience in (Audience.PERSON, Audience.HOST)
        if not has_reader or not process or process.session != request.session or self.holds.status:
            return ""
        from pitboard.control.bridge.hints import hint  # A session that nobody watches does without its memory.

        is_at_work = request.running or process.background.subagents
        return hint(self._home, process, is_at_work, request.command)

    def _ended(self, request: Request, payload: Json) -> None:
        if request.running and self._audience is Audience.PERSON and self._plugin.was_signalled(payload):
            self._watch_for_death()
        self.holds.turn_ended()
        self._figures.warm_until = 0
        self._status = ""
        self._has_ended = True

    def _watch_for_death(self) -> None:
        if process := self._process:
            arguments = process.provider, str(process.pid), process.session, process.root, process.cwd
            background.spawn(self._home, "pitboard.control.bridge.last_watch", *arguments)

    def _before_call(self, request: Request) -> Order:
        if not request.call:
            return Order()
        if request.call.thread:
            return self.holds.before(request, Pending.CALL, request.call.thread)
        self.dialogs.provider_has_asked = False
        if (order := self._rotate(request)).do is not Do.GO:
            self.holds.turn_ended()
            return order
        if (held := self.holds.before(request, Pending.CALL, "")).do is not Do.GO:
            return held._replace(notice=order.notice)
        order = order._replace(notice=order.notice or held.notice)
        if not order.notice and (order := self._rotate(request)).do is not Do.GO:  # pacing may have begun one
            return order
        if self._routed_session != request.session:
            self._routed_session = request.session
            arrival = records.latest_into(self._home, request.session)
            arrival = arrival if arrival and arrival.pid == self._plugin.pid else None
            if words := self._router.choose(arrival, request.call.model):
                if process := processes.load(self._home, self._plugin.pid):
                    spool.leave_guard_event(self._home, process, words)
                order = order._replace(notice=f"This conversation is {words}.")
        return order._replace(route=self._router.route(request.call.model))

    def _before_prompt(self, request: Request, author: Author, payload: Json) -> Order:
        if not request.again:
            self._offer = self._cold_offer(request, author)
        if not (offer := self._offer):
            return self._rotate(request) if request.again else Order()
        is_from_box = self._plugin.is_from_prompt_box(payload)
        if offer.asks and request.choice is None:
            self._offered_at_revision = request.revision
            return Order(Do.ASK, offer.question, offer.options, seconds=0 if is_from_box else _HOST_ANSWER_SECONDS)
        self._offer = None
        if offer.asks and request.choice not in offer.options and is_from_box and self._can_return_prompt(request):
            return Order(Do.DROP, cold_return.not_sent(request.choice or ""))
        if offer.asks and request.choice != offer.options[0]:
            return Order()
        records.begin(self._home, offer.rotation(request.session, self._plugin.pid, time.time()))
        return self._rotate(request)

    def _can_return_prompt(self, request: Request) -> bool:
        """Return whether the person chose not to answer, and no later prompt would overtake this one in the box."""
        process = processes.load(self._home, self._plugin.pid)
        if not request.was_shown or not request.box_is_empty or not process:
            return False
        return not self._plugin.has_queued_prompt(process.transcript)

    def _is_person(self, author: Author) -> bool:
        return author is Author.PERSON or (author is Author.HOST and self._audience is Audience.HOST)

    def _cold_offer(self, request: Request, author: Author) -> cold_return.ColdOffer | None:
        if not self._is_person(author) or request.running or request.revision == self._offered_at_revision:
            return None
        if self.dialogs.provider_has_asked:  # it may have been this very question, in the provider's words
            return None
        process = processes.load(self._home, self._plugin.pid)
        if time.time() < self._figures.warm_until or not process or process.session != request.session:
            return None
        rotation = records.load(self._home, request.session)
        if (rotation and rotation.active) or not os.path.exists(process.transcript):
            return None
        return cold_return.offer_for(self._home, process)

    def _rotate(self, request: Request) -> Order:
        while (before := records.load(self._home, request.session)) and self._is_ours(before):
            from pitboard.control.rotation import in_place  # most sessions never need it, nor its memory

            rotation, order = in_place.on_request(before.as_of(now := time.time()), request, now)
            if order.do is Do.REPLACE:
                try:
                    order = _with_handoff(rotation, order)
                except PitboardError as error:
                    rotation, order = rotation.ended(str(error).rstrip("."), now), Order()
            if not records.replace(self._home, before, rotation):
                continue
            records.ensure_worker(self._home, rotation)
            self._status = in_place.status(rotation)
            if rotation.stage is Stage.DONE:
                self._routed_session = ""
                records.note_done(self._home, self._provider, self._plugin.root, rotation)
            return order if rotation.active else order._replace(notice=in_place.notice(rotation))
        self._status = ""
        return Order()

    def _is_ours(self, rotation: Rotation) -> bool:
        return rotation.active and rotation.method is Method.IN_PLACE and rotation.pid == self._plugin.pid


def _with_handoff(rotation: Rotation, order: Order) -> Order:
    from pitboard.control.rotation import wording
    from pitboard.handoff import history, store

    if rotation.undo:
        return order._replace(text=wording.UNDONE, load=rotation.new_session, nudges={"failed": wording.GO_ON})
    kept = rotation.kept or KeptHistory()
    lead_ins = {
        "idle": wording.after_dialogue(kept, resumes=False),
        "task": wording.after_dialogue(kept, resumes=True),
        "prompt": wording.after_dialogue(kept, rotation.resumes, with_prompt=True),
    }
    nudges = {"task": wording.RESUME, "prompt": wording.answer_prompt(rotation.resumes), "failed": wording.GO_ON}
    message = history.as_message(store.read(rotation.handoff))
    return order._replace(text=message, dialogue=kept.messages, lead_ins=lead_ins, nudges=nudges)

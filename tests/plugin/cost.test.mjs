// Each event that reaches the plugin, and each write to the bridge, costs the agent time.
import assert from "node:assert/strict"

import { scenario } from "./host.mjs"

const CALL = { to: "collector", event: "api_request", attributes: { model: "opus" } }

for (const [event, fields] of [
  ["session.append", { message: {}, uuid: "u1" }],
  ["prompt.section", { name: "rules" }],
  ["classic.PostToolUse", { hook_event_name: "PostToolUse", tool_name: "Read" }],
  ["classic.MessageDisplay", { hook_event_name: "MessageDisplay" }],
  ["telemetry.log", { to: "collector", event: "tool_result" }],
]) {
  scenario(`a ${event} that is of no use does not reach the plugin`, async (host) => {
    assert.equal((await host.emit(event, fields)).wasHeard, false)
  })
}

scenario("a call's figures go out with the next request of a turn, and at once between turns", async (host, bridge) => {
  await host.emit("turn.start")
  await host.emit("telemetry.log", CALL)
  const writes = bridge.writes
  await host.emit("turn.complete", { reason: "answer" })
  assert.deepEqual([bridge.told("telemetry").length, bridge.told("idle").length, bridge.writes - writes], [1, 1, 1])
  await host.emit("telemetry.log", CALL)
  assert.equal(bridge.told("telemetry").length, 2)
})

scenario("a request names the session as it is after a clear", async (host, bridge) => {
  await host.emit("turn.start")
  await host.modelCall()
  await host.emit("session.end", { reason: "clear" })
  host.$.session.id = async () => "s2"
  await host.modelCall({ agentId: "a1" })
  assert.deepEqual(bridge.told("before_call").map((request) => request.session), ["s1", "s2"])
})

scenario("a request that comes late in the life of the one timer still gets its whole time", async (host, bridge) => {
  await host.modelCall()
  await host.pass(2)
  bridge.hangs = true
  const call = await host.modelCall()
  await host.pass(2.9)
  assert.equal(call.isDone, false)
  await host.pass(0.2)
  assert.equal(call.isDone, true)
})

scenario("the bridge loads while the hooks of the session's start run", (host, bridge) => {
  assert.deepEqual([host.startedEarly, bridge.starts.length], [true, 1])
})

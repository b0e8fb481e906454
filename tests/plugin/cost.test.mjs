// Each event that reaches the plugin costs the agent time.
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

scenario("a call's figures reach the bridge", async (host, bridge) => {
  await host.emit("telemetry.log", CALL)
  assert.deepEqual(bridge.told("telemetry").map((request) => request.payload), [CALL.attributes])
})

scenario("a request names the session as it is after a clear", async (host, bridge) => {
  await host.emit("turn.start")
  await host.modelCall()
  await host.emit("session.end", { reason: "clear" })
  host.$.session.id = async () => "s2"
  await host.modelCall({ agentId: "a1" })
  assert.deepEqual(bridge.told("before_call").map((request) => request.session), ["s1", "s2"])
})

scenario("one failure to learn the session's id costs one request", async (host, bridge) => {
  await host.emit("turn.start")
  host.$.session.id = () => Promise.reject(new Error("busy"))
  await host.modelCall()
  host.$.session.id = async () => "s1"
  await host.modelCall()
  assert.equal(bridge.told("before_call").length, 1)
})

scenario("the bridge loads while the hooks of the session's start run", (host, bridge) => {
  assert.deepEqual([host.startedEarly, bridge.starts.length], [true, 1])
})

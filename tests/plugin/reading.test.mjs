// A handoff is written from a conversation whose every prompt has had its turn.
import assert from "node:assert/strict"

import { scenario } from "./host.mjs"

const REPLY = { uuid: "m1", role: "assistant", text: "Finished.", toolUses: [] }
const PROMPT = { uuid: "m2", role: "user", text: "Now the lexer.", toolUses: [] }

/** Has the bridge want the conversation of an idle agent, as a rotation does. Returns what it has accepted so far. */
async function rotateWhenIdle(host, bridge) {
  const accepted = []
  bridge.answer = (request) => {
    if (request.kind !== "idle" || request.running || accepted.length) return {}
    if (!request.recent) return { do: "read" }
    accepted.push(request.recent.last_message)
    return {}
  }
  bridge.call()
  await host.pass(0)
  return accepted
}

scenario("a conversation that ends in a reply is read at once", async (host, bridge) => {
  host.messages = [REPLY]
  assert.deepEqual(await rotateWhenIdle(host, bridge), ["m1"])
})

scenario("a prompt that has entered just ahead of its turn is answered first", async (host, bridge) => {
  host.messages = [REPLY, PROMPT]
  const accepted = await rotateWhenIdle(host, bridge)
  await host.emit("turn.start")
  await host.pass(5)
  assert.deepEqual(accepted, [])
  host.messages = [REPLY, PROMPT, { ...REPLY, uuid: "m3" }]
  await host.emit("turn.complete", { reason: "answer" })
  assert.deepEqual(accepted, ["m3"])
})

scenario("a turn that is over within the wait is read whole", async (host, bridge) => {
  host.messages = [REPLY, PROMPT]
  const accepted = await rotateWhenIdle(host, bridge)
  await host.emit("turn.start")
  host.messages = [REPLY, PROMPT, { ...REPLY, uuid: "m3" }]
  await host.emit("turn.complete", { reason: "answer" })
  await host.pass(1)
  assert.deepEqual(accepted, ["m3"])
})

scenario("a prompt that was stopped with Esc delays the rotation by less than a second", async (host, bridge) => {
  host.messages = [REPLY, PROMPT]
  const accepted = await rotateWhenIdle(host, bridge)
  await host.pass(0.9)
  assert.deepEqual(accepted, ["m2"])
})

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

/** Reads the conversation, stops the next turn at its first call, and returns what the plugin then gives /compact. */
async function replaceAtNextTurn(host, bridge, messages) {
  await rotateWhenIdle(host, bridge)
  await host.pass(1)
  const texts = { text: "The handoff", lead_ins: { prompt: "" }, nudges: { prompt: "Act on it.", failed: "Go on." } }
  bridge.answer = ({ kind, revision }) => (kind === "before_call" ? { do: "replace", revision, ...texts } : {})
  let compacted
  host.$.command.run = () => new Promise((resolve) => (compacted = resolve))
  host.messages = messages
  await host.emit("turn.start")
  await host.modelCall({ index: 0 })
  await host.pass(1)
  await host.emit("turn.complete", { reason: "aborted" })
  const given = messages.map((message) => ({ ...message, handle: message.uuid }))
  const { result } = await host.emit("session.compact", { instructions: "for Pitboard's handoff", messages: given })
  compacted()
  await host.pass(3)
  return result
}

scenario("a prompt that came after the reading follows the handoff", async (host, bridge) => {
  host.messages = [REPLY]
  const { messages } = await replaceAtNextTurn(host, bridge, [REPLY, PROMPT])
  assert.deepEqual(messages.map(({ text }) => text), ["The handoff", PROMPT.text])
  assert.deepEqual(host.actions.at(-1), ["prompt.submit", { text: "Act on it." }])
})

scenario("the history stays if a prompt was read before its turn, however late that starts", async (host, bridge) => {
  host.messages = [REPLY, PROMPT]
  const { messages } = await replaceAtNextTurn(host, bridge, [REPLY, PROMPT])
  assert.equal(messages, undefined)
  assert.deepEqual(host.actions.at(-1), ["prompt.submit", { text: "Go on." }])
})

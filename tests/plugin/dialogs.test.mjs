// Claude Code's dialogs are reported, and Pitboard's own question never costs a prompt.
import assert from "node:assert/strict"

import { scenario } from "./host.mjs"

const OPTIONS = ["Rotate first", "Carry on"]

/** Sends a prompt about which the bridge asks a question. */
function promptWithQuestion(host, seconds = 0) {
  const question = { do: "ask", text: "The cache is cold.", options: OPTIONS, seconds }
  host.bridge.answer = (request) => (request.kind === "prompt" && !request.again ? question : {})
  return host.prompt()
}

function lastAnswer(bridge) {
  const { choice, was_shown, box_is_empty } = bridge.told("prompt").at(-1)
  return { choice, was_shown, box_is_empty }
}

scenario("the bridge hears of a dialog, and is asked for orders when it closes", async (host, bridge) => {
  await host.emit("session.state", { status: "waiting" })
  assert.deepEqual(bridge.told("idle"), [])
  await host.emit("session.state", { status: "idle" })
  assert.deepEqual(bridge.told("state").map((request) => request.dialog), [true, false])
  assert.equal(bridge.told("idle").length, 1)
})

scenario("a prompt waits for the person's answer, however long", async (host, bridge) => {
  const prompt = await promptWithQuestion(host)
  await host.pass(3600)
  assert.equal(prompt.passed, undefined)
  assert.deepEqual(host.questions[0].options, OPTIONS)
  host.questions[0].choose("Carry on")
  await host.pass(0)
  assert.deepEqual(lastAnswer(bridge), { choice: "Carry on", was_shown: true, box_is_empty: true })
  assert.equal(prompt.passed.text, "Fix the parser.")
})

scenario("the bridge learns that a question was dismissed, and that a draft is in the box", async (host, bridge) => {
  await promptWithQuestion(host)
  host.draft = "and the lexer"
  host.questions[0].dismiss()
  await host.pass(0)
  assert.deepEqual(lastAnswer(bridge), { choice: "", was_shown: true, box_is_empty: false })
})

scenario("a question with a time limit is withdrawn, and the prompt goes in", async (host, bridge) => {
  const prompt = await promptWithQuestion(host, 20)
  await host.pass(19)
  assert.equal(prompt.passed, undefined)
  await host.pass(1)
  assert.equal(lastAnswer(bridge).was_shown, false)
  assert.ok(prompt.passed)
})

scenario("the agent's own question has no time limit", async (host) => {
  await promptWithQuestion(host, 20)
  await host.pass(20)
  const own = await host.emit("tool.call", { tool: "AskUserQuestion" }, () => new Promise(() => {}))
  await host.pass(3600)
  assert.equal(own.isDone, false)
})

scenario("a prompt goes in if the bridge dies during the question", async (host, bridge) => {
  const prompt = await promptWithQuestion(host)
  bridge.die()
  host.questions[0].choose("Rotate first")
  await host.pass(0)
  assert.equal(prompt.passed.text, "Fix the parser.")
})

scenario("a prompt is dropped only on an order, with its reason", async (host, bridge) => {
  bridge.answer = () => ({ do: "drop", text: "It was not sent." })
  const prompt = await host.prompt()
  assert.equal(prompt.passed, undefined)
  assert.deepEqual(await prompt.result, { drop: "It was not sent." })
})

// The bridge stands in for the hook commands. Each event is handled by exactly one of the two.
import assert from "node:assert/strict"

import { scenario } from "./host.mjs"

const BATCH = { session_id: "s1", transcript_path: "/log", cwd: "/work", hook_event_name: "PostToolBatch" }

function answering(result = {}) {
  return (request) => (request.kind === "hook" ? { do: "answer", hook_result: result } : {})
}

/** Sends an event, and gives it with `commandsRan`, which says whether our commands would have started Python. */
async function send(host, event, fields, theirs = {}) {
  const outcome = {}
  const sent = await host.emit(`classic.${event}`, fields, () => ((outcome.commandsRan = host.served !== "77"), theirs))
  return Object.assign(outcome, { result: sent.result })
}

scenario("an event that the bridge answers is not the commands'", async (host, bridge) => {
  bridge.answer = answering({ additionalContext: ["ours"] })
  const sent = await send(host, "PostToolBatch", BATCH, { additionalContext: ["theirs"] })
  assert.equal(sent.commandsRan, false)
  assert.deepEqual(await sent.result, { additionalContext: ["theirs", "ours"] })
})

scenario("one that it declines, misses or dies before is theirs", async (host, bridge) => {
  assert.equal((await send(host, "PostToolBatch", BATCH)).commandsRan, true)
  bridge.answer = answering()
  assert.equal((await send(host, "PostToolBatch", BATCH)).commandsRan, false)
  bridge.hangs = true
  const missed = await send(host, "PostToolBatch", BATCH)
  assert.ok(bridge.told("hook").at(-1).expires_at < Date.now() / 1000 + 3)
  await host.pass(4)
  assert.deepEqual([missed.commandsRan, host.served], [true, "silent:77"])
  bridge.die()
  await host.pass(0)
  assert.deepEqual([(await send(host, "PostToolBatch", BATCH)).commandsRan, host.served], [true, ""])
})

scenario("a subagent's tool gets the payload that its command would", async (host, bridge) => {
  bridge.answer = answering()
  await send(host, "PostToolBatch", BATCH)
  await host.modelCall({ agentId: "a1", effort: "low" })
  const tool = { tool: "Read", tool_use_id: "t1", file_path: "/a" }
  await host.emit("tool.call", { ...tool, agentId: "a1" }, () => host.send("classic.PreToolUse", tool).result)
  const own = { tool_name: "Read", tool_use_id: "t1", tool_input: { file_path: "/a" }, agent_id: "a1" }
  const expected = { ...BATCH, ...own, hook_event_name: "PreToolUse", model: "opus", effort: { level: "low" } }
  assert.deepEqual(bridge.told("hook").at(-1).payload, expected)
})

for (const [ours, theirs, both] of [
  [{ allow: true }, { deny: "no" }, { deny: "no" }],
  [{ allow: true }, { ask: "sure?" }, { ask: "sure?" }],
  [{ deny: "wait" }, { allow: true }, { deny: "wait" }],
  [{ updatedInput: { model: "sonnet" } }, {}, { updatedInput: { model: "sonnet" } }],
]) {
  scenario(`${JSON.stringify(ours)} meets the user's ${JSON.stringify(theirs)}`, async (host, bridge) => {
    bridge.answer = answering()
    await send(host, "PostToolBatch", BATCH)
    bridge.answer = answering(ours)
    assert.deepEqual(await (await send(host, "PreToolUse", { tool: "Read", tool_use_id: "t1" }, theirs)).result, both)
  })
}

scenario("the commands are theirs again once the plugin ends", async (host, bridge) => {
  bridge.answer = answering()
  await send(host, "PostToolBatch", BATCH)
  await host.emit("session.end", { reason: "unload" })
  assert.equal(host.served, "")
})

scenario("an event that is declined gets to its commands before a later answer stands them down", async (host, bridge) => {
  bridge.hangs = true
  const seen = []
  const startCommands = (name) => () => new Promise((done) => host.after(50, () => done((seen.push([name, host.served]), {}))))
  await host.emit("classic.PostToolBatch", BATCH, startCommands("declined"))
  await host.emit("classic.PostToolBatch", BATCH, startCommands("answered"))
  const [first, second] = bridge.told("hook")
  bridge.write(bridge.lineFor(first, {}) + bridge.lineFor(second, { do: "answer", hook_result: {} }))
  await host.pass(1)
  assert.deepEqual(seen, [["declined", ""], ["answered", "77"]])
})

scenario("a missed answer about the guards does not turn them off for the turn", async (host, bridge) => {
  const output = { ...BATCH, hook_event_name: "PostToolUse", tool_name: "Bash" }
  bridge.hangs = true
  await send(host, "PostToolUse", output)
  await host.pass(4)
  bridge.hangs = false
  bridge.answer = (request) => (request.kind === "guards" ? { guards: { deferred_tools: [], output_limit: 100 } } : answering()(request))
  bridge.call()
  await host.pass(0)
  await send(host, "PostToolBatch", BATCH)
  await send(host, "PostToolUse", output)
  assert.equal(bridge.told("hook").at(-1).payload.hook_event_name, "PostToolUse")
})

// The guards that only the plugin can carry out. With no answer from the bridge, a tool is left as it is.
import assert from "node:assert/strict"

import { scenario } from "./host.mjs"

const FAILURE = { isError: true, text: "Exit code 1\n" + "x".repeat(3000) }
const guards = { deferred_tools: ["Workflow"], output_limit: 2000 }
const answer = (request) => (request.kind === "failed" ? { do: "digest", text: "short" } : { guards })
const run = (host, result) => host.emit("tool.run", { tool: "Bash", command: "make" }, () => result)

scenario("a long failure becomes the bridge's digest", { bridge: { answer } }, async (host, bridge) => {
  assert.deepEqual(await (await run(host, FAILURE)).result, { deny: "short" })
  const success = { ...FAILURE, isError: false }
  assert.equal(await (await run(host, success)).result, success)
  assert.deepEqual(bridge.requests.map((request) => request.kind), ["guards", "failed"])
})

scenario("with the guard off, nothing is changed", async (host) => {
  assert.equal(await (await run(host, FAILURE)).result, FAILURE)
  assert.deepEqual(host.actions, [])
})

scenario("a bridge that hangs leaves the failure whole", { bridge: { answer } }, async (host, bridge) => {
  await run(host, {})
  bridge.hangs = true
  const failed = await run(host, FAILURE)
  await host.pass(3)
  assert.equal(await failed.result, FAILURE)
})

scenario("only the named tools are deferred", { bridge: { answer } }, async (host) => {
  const described = async (tool) => (await host.emit("tool.describe", { tool }, () => ({ description: "d" }))).result
  assert.deepEqual(await described("Workflow"), { description: "d", isDeferred: true })
  assert.deepEqual(await described("Read"), { description: "d" })
})

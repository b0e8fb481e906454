// An older Claude Code lacks some of `$`, and a newer one has events that the plugin does not know.
import assert from "node:assert/strict"

import { scenario } from "./host.mjs"

scenario("an old version talks through a pipe", { isOld: true }, async (host, bridge) => {
  await host.prompt()
  await host.modelCall()
  assert.equal(bridge.starts[0].env.PITBOARD_NAMED_PIPE, "1")
  assert.deepEqual(bridge.requests.map((request) => request.kind), ["prompt", "before_call", "hint"])
})

scenario("an event from the future passes untouched", async (host, bridge) => {
  const event = await host.emit("session.teleport", { to: "web" }, () => "done")
  assert.deepEqual(event.passed, { to: "web" })
  assert.equal(await event.result, "done")
  assert.deepEqual(bridge.requests, [])
})

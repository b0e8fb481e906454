// Whatever becomes of the bridge, the agent goes on.
import assert from "node:assert/strict"

import { scenario } from "./host.mjs"

async function assertAllPasses(host) {
  assert.equal((await host.prompt("Go on.")).passed?.text, "Go on.")
  assert.ok((await host.modelCall()).isDone)
  assert.ok((await host.emit("tool.call", { tool: "Agent" })).passed)
  assert.ok((await host.emit("session.measure", { changed: ["context"], context: {} })).passed)
}

scenario("the bridge gets the installed command and the hooks' variables", async (host, bridge) => {
  const [{ argv, env }] = bridge.starts
  assert.deepEqual([argv.at(-4), argv.at(-3), bridge.where], ["bridge", "claude", "terminal"])
  assert.equal(env.CLAUDE_PID, "77")
  assert.equal(env.PITBOARD_HOME, process.env.PITBOARD_HOME)
})

scenario("the bridge is told of a session with no terminal", { isInteractive: false }, async (host, bridge) => {
  assert.equal(bridge.where, "headless")
})

scenario("Pitboard's own SDK client gets no bridge", { env: { PITBOARD_HOSTED: "1" } }, async (host, bridge) => {
  await assertAllPasses(host)
  assert.deepEqual(bridge.starts, [])
})

for (const isOld of [false, true]) {
  const options = { isOld, bridge: { isOutOfDate: true } }
  scenario(`an outdated bridge delays nothing, and is given up (old: ${isOld})`, options, async (host, bridge) => {
    for (let round = 0; round < 10; round++) await assertAllPasses(host)
    assert.equal(bridge.starts.length, 4)
  })

  scenario(`the next prompt replaces a dead bridge, however often (old: ${isOld})`, { isOld }, async (host, bridge) => {
    for (let round = 1; round <= 10; round++) {
      bridge.die()
      assert.ok((await host.modelCall()).isDone)
      await host.prompt()
      assert.equal(bridge.told("prompt").length, round)
    }
  })
}

scenario("a call goes on at once when the bridge dies before it answers", async (host, bridge) => {
  bridge.hangs = true
  const call = await host.modelCall()
  bridge.die()
  await host.pass(0)
  assert.ok(call.passed)
})

scenario("a bridge that hangs is waited for once, and asked again when it speaks", async (host, bridge) => {
  bridge.hangs = true
  const call = await host.modelCall()
  await host.pass(3)
  assert.ok(call.passed)
  await assertAllPasses(host)
  bridge.hangs = false
  bridge.call()
  await host.pass(0)
  await host.modelCall()
  assert.equal(bridge.told("before_call").length, 2)
})

scenario("output that is no JSON holds nothing up", async (host, bridge) => {
  bridge.hangs = true
  const call = await host.modelCall()
  bridge.write("Welcome to this shell!\n")
  await host.pass(0)
  assert.ok(call.passed)
})

scenario("an answer may come in pieces, with warnings between them", async (host, bridge) => {
  bridge.hangs = true
  const call = await host.modelCall()
  const line = bridge.lineFor(bridge.requests.at(-1), { route: { model: "sonnet" }, notice: "Routed." })
  bridge.write(line.slice(0, 20))
  bridge.write("DeprecationWarning\n", "stderr")
  bridge.write(line.slice(20))
  await host.pass(0)
  assert.equal(call.passed.model, "sonnet")
  assert.deepEqual(host.notices, ["Routed."])
})

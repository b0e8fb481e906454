// A hold keeps one step of the agent waiting, and ends when the bridge, the person or a fault says so.
import assert from "node:assert/strict"

import { scenario } from "./host.mjs"

const WAIT = { do: "wait", seconds: 1, status: "held by hand" }

function hold(bridge, kind) {
  bridge.answer = (request) => (request.kind === kind ? WAIT : {})
}

function release(bridge) {
  bridge.answer = () => ({})
}

for (const isOld of [false, true]) {
  scenario(`a call waits until it is released (old: ${isOld})`, { isOld }, async (host, bridge) => {
    hold(bridge, "before_call")
    const call = await host.modelCall()
    await host.pass(60)
    assert.equal(call.passed, undefined)
    assert.equal(host.status, "held by hand")
    release(bridge)
    await host.pass(1)
    assert.equal(call.passed.model, "opus")
    assert.equal(host.status, undefined)
  })

  scenario(`a hold ends with its bridge (old: ${isOld})`, { isOld }, async (host, bridge) => {
    hold(bridge, "before_call")
    const call = await host.modelCall()
    bridge.die()
    await host.pass(1)
    assert.ok(call.passed)
    assert.equal(host.status, undefined)
  })
}

scenario("a held call asks again as the same call, as often as it is told to", async (host, bridge) => {
  hold(bridge, "before_call")
  await host.modelCall()
  await host.pass(3)
  assert.deepEqual(bridge.told("before_call").map((request) => !!request.again), [false, true, true, true])
})

scenario("a hold ends when its bridge hangs", async (host, bridge) => {
  hold(bridge, "before_call")
  const call = await host.modelCall()
  bridge.hangs = true
  await host.pass(5)
  assert.ok(call.passed)
  assert.equal(host.status, undefined)
})

scenario("Esc ends a hold", async (host, bridge) => {
  hold(bridge, "before_call")
  const call = await host.modelCall()
  call.interrupt()
  await host.pass(1)
  assert.ok(call.isDone)
})

scenario("a subagent's hold leaves the main thread alone", async (host, bridge) => {
  bridge.answer = (request) => (request.call?.thread === "a1" ? WAIT : {})
  const subagent = await host.modelCall({ agentId: "a1" })
  const main = await host.modelCall()
  assert.equal(subagent.passed, undefined)
  assert.ok(main.passed)
})

scenario("a launch waits before the subagent starts, and other tools do not", async (host, bridge) => {
  hold(bridge, "launch")
  const launch = await host.emit("tool.call", { tool: "Agent", tool_use_id: "u1" })
  const command = await host.emit("tool.call", { tool: "Bash", tool_use_id: "u2" })
  assert.equal(launch.passed, undefined)
  assert.ok(command.isDone)
  release(bridge)
  await host.pass(1)
  assert.ok(launch.passed)
})

scenario("a subagent waits after its tool has run, and keeps the result", async (host, bridge) => {
  hold(bridge, "tool")
  const tool = await host.emit("tool.call", { tool: "Bash", agentId: "a1" }, () => ({ text: "42 passed" }))
  await host.pass(10)
  assert.ok(tool.passed)
  assert.equal(tool.isDone, false)
  release(bridge)
  await host.pass(1)
  assert.deepEqual(await tool.result, { text: "42 passed" })
})

scenario("the meters are reported after each call for which the bridge wants them", async (host, bridge) => {
  host.usage.rateLimits = [{ kind: "five_hour", percentUsed: 40 }]
  await host.modelCall()
  bridge.answer = () => ({ wants_meters: true })
  await host.modelCall()
  assert.deepEqual(bridge.told("answered").map((request) => request.payload.rateLimits), [host.usage.rateLimits])
})

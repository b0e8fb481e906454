// The line above the prompt follows the agent's calls, and costs nothing while it makes none.
import assert from "node:assert/strict"

import { scenario } from "./host.mjs"

const ON_A_HOST = { isInteractive: false } // It gets the line as the status.

for (const seconds of [0, 2, 4.9, 5, 7, 60]) {
  scenario(`a call ${seconds} s after another shows once the log has it`, ON_A_HOST, async (host, bridge) => {
    await host.modelCall()
    await host.pass(seconds)
    await host.modelCall()
    await host.pass(3)
    bridge.answer = (request) => (request.kind === "hint" ? { text: "near its budget" } : {})
    await host.pass(7)
    assert.equal(host.status, "near its budget")
  })
}

scenario("quick calls renew it every five seconds, and a long tool lets that stop", async (host, bridge) => {
  for (let call = 0; call < 20; call += 1) {
    await host.modelCall()
    await host.pass(1)
  }
  assert.equal(bridge.told("hint").length, 5)
  await host.pass(3600)
  assert.equal(bridge.told("hint").length, 6)
})

// Bounds the output of failing commands, and defers tools.
import { ask } from "./bridge.js"

const MOST_OUTPUT_READ = "150000" // Claude Code reads no further into a command's output, whatever it is told

export let defersTools = false
let guards // a promise of those that are on, asked for once a turn

export function forgetGuards() {
  guards = undefined
}

export function guardsInForce($) {
  guards ??= ask($, { kind: "guards" }).then((order) => {
    if (!order) guards = undefined // A bridge that comes back is asked again.
    return order?.guards
  })
  return guards
}

// Claude Code tells a fresh conversation of its tools before it asks where they go. It would then leave a deferred one
// unnamed, or load it whole. Measuring the context makes it ask first.
export function placeTools($) {
  return $.session.usage({ breakdown: "summary" }).catch(() => {})
}

export async function describeTool($, e, next) {
  const described = await next(e)
  const isDeferred = (await guardsInForce($))?.deferred_tools.includes(e.tool)
  defersTools ||= !!isDeferred
  return isDeferred ? { ...described, isDeferred } : described
}

export async function runCommand($, e, next) {
  const limit = (await guardsInForce($))?.output_limit
  if (!limit) return next(e)
  // A failing command's summary is at its end, which is lost unless Claude Code reads that far. The agent gets no more for it.
  const readLimit = await $.env.get("BASH_MAX_OUTPUT_LENGTH")
  if (!readLimit) await $.env.set("BASH_MAX_OUTPUT_LENGTH", MOST_OUTPUT_READ)
  const result = await next(e)
  if (!result.isError || !(result.text?.length > limit) || next.signal?.aborted) return result
  const payload = { call: e.tool_use_id, command: e.command, text: result.text, read_limit: readLimit || MOST_OUTPUT_READ }
  const order = await ask($, { kind: "failed", payload })
  return order?.do === "digest" ? { deny: order.text } : result // From this event, a denial is the tool's own error.
}

// Has the bridge stand in for Pitboard's hook commands, so that they need not start Python.
import { PATIENCE_MS, ask, link, pause } from "./bridge.js"
import { guardsInForce } from "./guards.js"

const HOOK_MARGIN_MS = 1000 // A bridge begins no hook this close to the end of our patience.
// These are heard besides PreToolUse and PostToolUse.
export const OTHER_EVENTS = [
  ...["UserPromptSubmit", "PostToolBatch", "PostToolUseFailure"],
  ...["Stop", "StopFailure", "PermissionRequest", "Notification", "PostModelSwitch"],
]
export const GUARDED_TOOLS = /^(Bash|Grep|mcp__.*)$/

let served // what the hook commands were last told
let lastSetting = Promise.resolve() // of that variable
let passingEvents = 0 // that are on their way to those commands
let unservedEvents = 0 // that the commands must handle
let whereabouts // the fields that every hook's payload has, and that classic.PreToolUse lacks
export const threads = new Map() // of each tool call under way
export const engines = new Map() // the model and the effort of each thread's latest call

export function noteWhereabouts(e) {
  if (e.session_id && !e.agent_id) whereabouts = { session_id: e.session_id, transcript_path: e.transcript_path, cwd: e.cwd }
}

// Gives the payload that Pitboard's command for this event would get, or nothing if it would have nothing to do.
async function hookPayload($, name, e) {
  if (name === "Notification") return e.notification_type === "elicitation_dialog" ? e : undefined
  if (name.startsWith("PostToolUse")) {
    return GUARDED_TOOLS.test(e.tool_name) && (await guardsInForce($))?.output_limit ? e : undefined
  }
  if (name !== "PreToolUse") return e
  const { tool, tool_use_id, ...tool_input } = e
  const agent_id = threads.get(tool_use_id)
  const { model, effort } = engines.get(agent_id ?? "") ?? {}
  const ofTool = { tool_name: tool, tool_use_id, tool_input }
  return { ...whereabouts, ...ofTool, hook_event_name: name, agent_id, model, effort: { level: effort } }
}

// Has the bridge handle an event. The commands of ours that follow then exit in the shell; if it does not, they run.
export async function standIn($, e, next) {
  const name = next.event.slice("classic.".length)
  noteWhereabouts(e)
  if (!link().pid) return next(e)
  const payload = await hookPayload($, name, e)
  if (!payload && link().isStarted && !link().isSilent) return next(e)
  // The commands all read one variable, so no event is served while another is on its way to them unserved.
  const request = { kind: "hook", payload, expires_at: (Date.now() + PATIENCE_MS - HOOK_MARGIN_MS) / 1000 }
  const order = payload && whereabouts && !unservedEvents ? await ask($, request) : undefined
  return order?.do === "answer" ? passServed($, e, next, order.hook_result) : passUnserved($, e, next)
}

async function passServed($, e, next, ours) {
  return merged(ours, await passToCommands($, e, next, link().pid))
}

async function passUnserved($, e, next) {
  unservedEvents += 1
  try {
    return await passToCommands($, e, next, link().isSilent ? `silent:${link().pid}` : "")
  } finally {
    unservedEvents -= 1
  }
}

// Events set the variable in turn, and it changes only once the commands of the earlier ones have had time to read it.
async function passToCommands($, e, next, value) {
  const setVariable = async () => {
    if (passingEvents && value !== served) await pause($, 0.2)
    await tellCommands($, value)
    passingEvents += 1
  }
  lastSetting = lastSetting.then(setVariable, setVariable)
  await lastSetting
  try {
    return await next(e)
  } finally {
    passingEvents -= 1
  }
}

async function tellCommands($, value) {
  if (value !== served) await $.env.set("PITBOARD_SERVED", value)
  served = value
}

// As among command hooks, a refusal wins over any other decision, and each hook's context is kept.
function merged(ours, theirs) {
  if (!Object.keys(ours).length || theirs.deny) return theirs
  if (ours.deny) return { deny: ours.deny }
  const both = { ...ours, ...theirs }
  if (theirs.ask) delete both.allow
  if (ours.additionalContext) both.additionalContext = [...(theirs.additionalContext ?? []), ...ours.additionalContext]
  return both
}

export async function handBack($) {
  if (served) await tellCommands($, "")
}

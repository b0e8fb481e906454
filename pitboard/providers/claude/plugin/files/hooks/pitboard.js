// Tells `pitboard bridge` what the session does, and carries out its orders. It knows only when an order has gone stale.
// With no answer, every hook passes through.
import { ask, keepSessionId, link, notify, pause, start } from "./bridge.js"
import { GUARDED_TOOLS, OTHER_EVENTS, engines, handBack, noteWhereabouts, standIn, threads } from "./commands.js"
import { defersTools, describeTool, forgetGuards, placeTools, runCommand } from "./guards.js"
import { commandName, followCallWithHint, offerCommand, renewHint, runHandoff } from "./handoff.js"
import { drawHint, showHint, useBand } from "./screen.js"

const TURN_START_MS = 500 // from a prompt's last hook to its turn, at the most
const LOG_LAG_MS = 500
const SHORTEST_CACHE_MS = 300_000
const MOST_MESSAGES = 4096
const LAUNCHERS = ["Agent", "Workflow"]
const OUR_COMPACTION = "for Pitboard's handoff"

let tellWhere
const where = new Promise((resolve) => (tellWhere = resolve)) // "terminal" or "headless", once the session has started
let revision = Date.now() // changes whenever the conversation does, so that a handoff can be known to be stale
let running = false
let dialog = false
let stepsUntilSeen = 0 // a prompt sent during a turn joins the next call or, if it just missed that, the one after
let queued = false // a prompt waits for a turn of its own
let submitting = 0 // prompts whose hooks still run
let stepsOfTurn = 0
let forking = false
let idling = 0
let swap // the order to replace the history, while it is carried out
let read = { ids: new Set() } // the messages that the conversation had when it was read for a handoff
let waitedFor // the last message that was given time to start a turn
let mentioned // from a replacement to the next call: what new prompts say, and the paths that they mention
let replaced = 0 // the revision that was last replaced
let answeredAt = 0
let abortedAt = 0
let secondsToAnswer = 0 // for the question that is being asked, if it may not wait for ever

function startBridge($) {
  const state = () => ({ revision, replaced, running, dialog, forking, replacing: !!swap, submitting: submitting > 0 })
  start($, { where, state, whenCalled: () => whileIdle($) })
}

// The session's own start waits for the hooks of this event, and the bridge can load meanwhile.
function startEarly($, e, next) {
  noteWhereabouts(e)
  startBridge($)
  return next(e)
}

// Asks again after each order that prepares a decision, and gives the decision.
async function decide($, request, signal) {
  let order = await ask($, request)
  const again = { ...request, again: true }
  let lastRead
  while (order && !signal?.aborted) {
    if (order.do === "wait") {
      if (order.status) showHint($, "") // The status has the present figures.
      await pause($, order.seconds / 2)
      order = (await Promise.all([ask($, again), pause($, order.seconds / 2)]))[0]
    } else if (order.do === "read") order = await ask($, { ...again, recent: (lastRead = await recent($)) })
    else if (order.do === "fork") order = await fork($, order.text, { ...again, recent: lastRead })
    else if (order.do === "ask") order = await ask($, { ...again, ...(await choose($, order)) })
    else return order
  }
}

// `session.measure` is silent while the meters stand still, and pacing must know that they are current.
async function reportMeters($) {
  const usage = await $.session.usage().catch(() => undefined)
  if (usage) notify($, { kind: "answered", payload: { rateLimits: usage.rateLimits } })
}

// Gives the end of the conversation, or nothing if the bridge must ask for it again.
async function recent($) {
  const all = await $.session.messages({ last: MOST_MESSAGES })
  const last = all.at(-1)
  // A queued prompt enters just before its turn starts. Read then, it would land before the handoff and go unanswered.
  if (!running && last?.role === "user" && last.uuid !== waitedFor) {
    await pause($, TURN_START_MS / 1000)
    waitedFor = last.uuid
    return
  }
  // A fork lacks the newest tool round, and all of a turn that was cut short.
  const rows = all.slice(running ? -8 : -Math.min(8 + 3 * stepsOfTurn, 200))
  read = { ids: new Set(all.map((row) => row.uuid)), last: last?.uuid }
  const clip = (text) => (text.length > 6000 ? `${text.slice(0, 3000)}\n[…]\n${text.slice(-3000)}` : text)
  const messages = rows.map((row) => ({
    from_agent: row.role === "assistant",
    text: clip(row.text),
    tools: row.toolUses.map((use) => `${use.name ?? use.tool} ${clip(JSON.stringify(use.input))}\n${clip(use.text ?? "")}`),
  }))
  const usage = await $.session.usage()
  const warm = "promptCache" in usage ? !!usage.promptCache?.isWarm : Date.now() - answeredAt < SHORTEST_CACHE_MS
  return { messages, cut_short: !running && stepsOfTurn > 0, warm, last_message: read.last ?? "" }
}

async function fork($, prompt, request) {
  forking = true
  try {
    const result = await $.model.fork({ prompt }).catch((error) => ({ reason: String(error) }))
    return await ask($, { ...request, fork: { text: result.text ?? "", failure: result.error ?? result.reason ?? "" } })
  } finally {
    forking = false
  }
}

async function choose($, order) {
  secondsToAnswer = order.seconds
  const answer = await $.ui.ask(order.text, { options: order.options, header: "Pitboard" }).then(
    (choice) => ({ choice, was_shown: true }),
    (error) => ({ choice: "", was_shown: String(error).includes("doesn't want to proceed") }),
  )
  secondsToAnswer = 0
  const draft = await $.prompt.read().catch(() => undefined)
  return { ...answer, box_is_empty: draft?.text === "" }
}

// Denying our own question withdraws it. While it stands, a host's later prompts wait too.
async function inTime($, answer) {
  let timer
  const tooLate = new Promise((resolve) => {
    timer = $.clock.after(secondsToAnswer * 1000, () => resolve({ deny: "Nobody answered." }))
  })
  return Promise.race([answer, tooLate]).finally(() => timer.cancel())
}

function isDue(order) {
  return order?.do === "replace" && order.revision === revision
}

async function whileIdle($) {
  if (idling++) return // the loop below runs once more
  try {
    do {
      idling = 1
      const order = running || swap ? undefined : await decide($, { kind: "idle" })
      if (isDue(order) && !swap) {
        swap = { ...order }
        if (!running) compact($)
      }
    } while (idling > 1)
  } catch {}
  idling = 0
}

// A hook may block the prompt. Then no turn follows whose end would let an undo go ahead, so the plugin asks by itself.
function whileSubmitting($, submission) {
  submitting += 1
  const settle = () => {
    submitting -= 1
    void whileIdle($)
  }
  return Promise.resolve(submission).finally(() => $.clock.after(TURN_START_MS, settle))
}

function compact($) {
  if (!swap || swap.begun) return
  if (swap.load) return void (running || restore($))
  swap.begun = true
  $.command // $.session.compact() would skip our own hook, and pay for a summary
    .run({ command: "compact", args: OUR_COMPACTION })
    .catch((error) => (swap.refusal = error.message ?? String(error)))
    .finally(() => finish($))
}

async function load($, id) {
  try {
    return await $.session.load({ id })
  } catch (error) {
    if (!(error instanceof TypeError)) throw error
  }
  // An older Claude Code lacks that call, and its /resume empties the prompt box.
  if ((await $.prompt.read()).text) throw new Error("this Claude Code would lose your draft, so send or clear that first")
  return $.command.run({ command: "resume", args: id })
}

// The session's id changes, so the bridge is told which one the order was for.
async function restore($) {
  swap.begun = true
  const session = await $.session.id()
  mentioned = undefined // The old conversation gets back the text of the files that it mentioned.
  $.ui.invalidate("prompt.attachment")
  const refusal = await load($, swap.load).then(
    () => void $.ui.log(swap.text),
    (error) => error.message ?? String(error),
  )
  const text = refusal && swap.stopped && swap.nudges.failed
  swap = undefined
  if (text) $.prompt.submit({ text }).catch(() => {})
  await ask($, { kind: "replaced", session, refusal })
}

async function finish($) {
  if (defersTools) await placeTools($)
  const { stopped, nudges, situation, refusal } = swap
  const used = swap.revision === replaced
  swap = undefined
  const text = stopped && nudges[used ? situation : "failed"]
  const before = revision
  const resume = () => void (revision === before && !running && $.prompt.submit({ text }).catch(() => {}))
  // A prompt that waits will set the agent going by itself, unless it is taken back.
  if (text) queued ? $.clock.after(2000, resume) : resume()
  await ask($, { kind: "replaced", refusal })
  if (used) showHint($, "")
}

// The tool's own message is kept where there is one, since only that can hold an image.
function freshHistory(messages) {
  const byId = new Map(messages.map((message) => [message.handle, message]))
  const built = (role, text) => ({ role, text, toolUses: [] })
  const dialogue = swap.dialogue.map(
    (said) => said.rows.map((id) => byId.get(id)).find(Boolean) ?? built(said.from_agent ? "assistant" : "user", said.text),
  )
  // What has come since the conversation was read stays as it is, with its images and mentioned files.
  const unanswered = messages
    .slice(messages.findLastIndex((message) => message.role === "assistant") + 1)
    .filter((message) => !message.toolResults?.length && !read.ids.has(message.handle) && !dialogue.includes(message))
    .filter((message) => !message.text.startsWith(`<command-name>/${commandName}<`)) // Behind a host, it is recorded.
  const handoff = built("user", swap.lead_ins[swap.situation ?? "idle"] + swap.text)
  return { messages: [...dialogue, handoff, ...unanswered], unanswered }
}

function stateChanged($, state) {
  const closed = dialog && state.status !== "waiting"
  dialog = state.status === "waiting"
  notify($, { kind: "state", payload: state })
  if (closed) $.clock.after(0, () => whileIdle($))
}

function followSession($, e, next) {
  if (next.event === "session.state") stateChanged($, e)
  if (next.event === "session.stop" && swap) swap.nudges = {} // the person's Stop stands
  return next(e)
}

// A prompt that is kept for its image would bring back the whole text of each file that it mentioned.
function dropOldMentions($, e, next) {
  if (next.event === "prompt.mention") mentioned?.push(e.path)
  if (next.event !== "prompt.attachment" || e.type !== "file" || !mentioned) return next(e)
  const path = JSON.parse(e.text.match(/"file_path": ?("(?:[^"\\]|\\.)*")/)?.[1] ?? '""')
  const isNew = mentioned.some((words) => words.includes(path.split(/[\\/]/).at(-1)))
  return isNew ? next(e) : { text: null }
}

// Each event that reaches the plugin costs the agent about half a millisecond, so it names only those that it needs.
export function register(on) {
  // A wildcard takes an event that some versions lack. They would refuse the whole plugin if it named that event.
  on("session.*", { status: /./ }, ($, e, next) => followSession($, e, next))
  on("session.stop", ($, e, next) => followSession($, e, next))
  on("prompt.*", { type: "file" }, ($, e, next) => dropOldMentions($, e, next))
  on("prompt.mention", ($, e, next) => dropOldMentions($, e, next))

  on("tool.run", { tool: "Bash" }, ($, e, next) => runCommand($, e, next))
  on("tool.describe", ($, e, next) => describeTool($, e, next))

  on("session.start", ($, e, next) => {
    tellWhere(e.isInteractive ? "terminal" : "headless")
    useBand(e.isInteractive)
    $.clock.after(0, () => placeTools($))
    startBridge($)
    offerCommand($).catch(() => {})
    return next(e)
  })

  on("classic.SessionStart", ($, e, next) => startEarly($, e, next))
  on("classic.PreToolUse", ($, e, next) => standIn($, e, next))
  on("classic.PostToolUse", { tool_name: GUARDED_TOOLS }, ($, e, next) => standIn($, e, next))
  on("classic.*", { hook_event_name: OTHER_EVENTS }, ($, e, next) => standIn($, e, next))
  on("command.run", { command: ["handoff", "pitboard-handoff"] }, ($, e, next) => runHandoff($, e, next))
  on("ui.render", { component: "AbovePrompt" }, ($, e, next) => drawHint($, e, next))

  on("session.end", async ($, e, next) => {
    revision += 1
    keepSessionId(false)
    stepsUntilSeen = stepsOfTurn = 0
    showHint($, "")
    await handBack($) // The plugin may be about to be unloaded.
    // The answer is awaited so that the last figures are on disk before the bridge is ended.
    await ask($, { kind: "end", running: running || Date.now() - abortedAt < 2000, payload: { reason: e.reason } })
    return next(e)
  })

  on("session.measure", async ($, e, next) => {
    const usage = link().isStarted && e.changed.includes("context") ? await $.session.usage({ breakdown: "summary" }) : e
    if (usage.context.breakdown) usage.context = { ...usage.context, breakdown: { ...usage.context.breakdown, gridRows: [] } }
    notify($, { kind: "measure", payload: usage })
    return next(e)
  })

  on("telemetry.log", { to: "collector", event: "api_request" }, ($, e, next) => {
    notify($, { kind: "telemetry", payload: e.attributes })
    return next(e)
  })

  on("prompt.submit", async ($, e, next) => {
    startBridge($)
    const order = await decide($, { kind: "prompt", payload: { origin: e.origin.kind, text: e.text.slice(0, 300) } }, next.signal)
    if (order?.do === "drop") return { drop: order.text }
    queued = true
    if (!running) return whileSubmitting($, next(e))
    stepsUntilSeen = 2
    return next(e).finally(() => (stepsUntilSeen = 2)) // the user's own hooks run before it is queued
  })

  on("turn.start", ($, e, next) => {
    if (!e.agentId) {
      running = true
      keepSessionId(true)
      forgetGuards()
      queued = false
      stepsOfTurn = 0
    }
    return next(e)
  })

  on("turn.step", async function* ($, e, next) {
    const call = { thread: e.agentId ?? "", begins_turn: e.index === 0, model: e.model, prompted: stepsUntilSeen > 0 }
    const order = isDue(swap) && !e.agentId ? swap : await decide($, { kind: "before_call", call }, next.signal)
    if (!e.agentId && isDue(order) && !swap?.begun) {
      // Queued before the turn is ended, since it can be refused: a host may have closed its input, for one.
      swap ??= { ...order }
      $.clock.after(0, () => compact($))
      await pause($, 0.3)
    }
    if (!e.agentId && isDue(swap)) {
      swap.stopped = true
      swap.situation = e.index === 0 ? "prompt" : (swap.situation ?? "task")
      await $.turn.abort({ turnId: e.turnId }) // unlike an ordinary end, this wakes no Stop hook and no goal
      return { turnId: e.turnId, index: e.index, answer: "", toolUses: [], stopReason: null, usage: null }
    }
    if (!e.agentId) {
      revision += 1
      stepsOfTurn += 1
      if (call.prompted && --stepsUntilSeen === 0) queued = false
    }
    engines.set(e.agentId ?? "", { model: e.model, effort: e.effort, ...order?.route })
    const result = yield* next({ ...e, ...order?.route })
    if (result.usage && !e.agentId) {
      answeredAt = Date.now()
      mentioned = undefined
    }
    if (result.usage && order?.wants_meters) void reportMeters($)
    if (result.usage) followCallWithHint($)
    return result
  })

  on("tool.call", async ($, e, next) => {
    if (e.tool === "AskUserQuestion" && secondsToAnswer) return inTime($, next(e))
    const tool = { thread: e.agentId ?? "", id: e.tool_use_id ?? "" }
    if (LAUNCHERS.includes(e.tool)) await decide($, { kind: "launch", tool }, next.signal)
    threads.set(e.tool_use_id, e.agentId)
    const result = await next(e).finally(() => threads.delete(e.tool_use_id))
    // A subagent that waits long before a call is aborted as stalled. While its tool is under way, it is not.
    if (e.agentId) await decide($, { kind: "tool", tool }, next.signal)
    return result
  })

  on("turn.complete", ($, e, next) => {
    engines.delete(e.agentId ?? "")
    if (e.agentId) return next(e)
    running = false
    keepSessionId(false)
    $.clock.after(LOG_LAG_MS, () => renewHint($))
    if (e.reason === "answer") stepsOfTurn = 0
    abortedAt = e.reason === "aborted" ? Date.now() : 0
    $.clock.after(0, () => (swap ? compact($) : whileIdle($)))
    return next(e)
  })

  on("session.compact", async ($, e, next) => {
    if (e.instructions !== OUR_COMPACTION) {
      if (!e.agentId && e.trigger !== "precompute") revision += 1
      return next(e)
    }
    const now = await $.session.messages({ last: MOST_MESSAGES })
    const wasRewound = read.last && !now.some((row) => row.uuid === read.last)
    if (!isDue(swap) || wasRewound) {
      if (swap) swap.refusal = "the conversation changed after the handoff was written"
      return { skip: "The conversation changed after the handoff was written." }
    }
    const { messages, unanswered } = freshHistory(e.messages)
    // The turn that was stopped must find its prompt after the handoff, or nothing would answer it.
    if (swap.situation === "prompt" && !unanswered.length) {
      swap.refusal = "a prompt came just as the conversation was read"
      return { skip: "A prompt came just as the conversation was read." }
    }
    mentioned = unanswered.map((message) => message.text)
    $.ui.invalidate("prompt.attachment") // Claude Code then asks again about what kept prompts bring along.
    replaced = revision++
    return { messages }
  })
}

// Tells `pitboard bridge` what the session does, and carries out its orders. It knows only when an order has gone stale.
// Requests and orders are JSON lines: see control/bridge_protocol.py. With no answer, every hook passes through.
const PATIENCE_MS = 3000
const TURN_START_MS = 500 // from a prompt's last hook to its turn, at the most
const LOG_LAG_MS = 500
const MOST_STARTS = 4
const SHORTEST_CACHE_MS = 300_000
const MOST_MESSAGES = 4096
const LAUNCHERS = ["Agent", "Workflow"]
const MOST_OUTPUT_READ = "150000" // Claude Code reads no further into a command's output, whatever it is told
const OUR_COMPACTION = "for Pitboard's handoff"
const HOOK_MARGIN_MS = 1000 // A bridge begins no hook this close to the end of our patience.
const BETWEEN_HINTS_MS = 5000 // during a turn
const SERVED_EVENTS = [
  ...["UserPromptSubmit", "PreToolUse", "PostToolBatch", "PostToolUse", "PostToolUseFailure"],
  ...["Stop", "StopFailure", "PermissionRequest", "Notification", "PostModelSwitch"],
]
const GUARDED_TOOLS = /^(Bash|Grep|mcp__.*)$/

let installed // a promise of what set-up wrote: the commands to run
let bridge // a promise of the way to it
let starts = 0 // since one last spoke
let silent = false // it missed an answer, so nothing waits for it until it speaks again
let asked = 0
const answers = new Map()

let interactive = false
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
let mentioned // from a replacement to the next call: what new prompts say, and the paths that they mention
let replaced = 0 // the revision that was last replaced
let status = ""
let answeredAt = 0
let abortedAt = 0
let secondsToAnswer = 0 // for the question that is being asked, if it may not wait for ever

let pid // of this Claude Code, once a bridge that can take its hooks has been started
let served // what the hook commands were last told
let lastSetting = Promise.resolve() // of that variable
let passingEvents = 0 // that are on their way to those commands
let unservedEvents = 0 // that the commands must handle
let whereabouts // the fields that every hook's payload has, and that classic.PreToolUse lacks
const threads = new Map() // of each tool call under way
const efforts = new Map() // of each thread's latest call

let commandName = "handoff"
let hint = ""
let hintedAt = 0
let defersTools = false
let guards // a promise of those that are on, asked for once a turn

function start($) {
  if (bridge || starts >= MOST_STARTS) return
  starts += 1
  bridge = open($).catch(() => undefined)
  bridge
    .then((channel) => channel && listen($, channel))
    .catch(() => {})
    .finally(() => {
      bridge = undefined
      silent = false
      for (const answer of answers.values()) answer()
      show($, "")
      showHint($, "")
    })
}

async function open($) {
  if (await $.env.get("PITBOARD_HOSTED")) return // Pitboard's own SDK client does all this itself
  installed = undefined
  const { argv, env } = await commands($)
  const command = [...argv, interactive ? "terminal" : "headless"]
  try {
    return await overStandardInput($, command, env)
  } catch {
    return overNamedPipe($, command, env)
  }
}

function commands($) {
  return (installed ??= $.fs.read(`${$.plugin.root}/bridge.json`).then(JSON.parse))
}

// A timer would use up the hook's time budget. While a child runs, that clock stands still.
async function pause($, seconds) {
  await $.process.run([...(await commands($)).pause, String(seconds)])
}

async function overStandardInput($, argv, env) {
  const ofHooks = await $.process.hookEnv()
  const { token } = await $.process.open({ argv, env: { ...ofHooks, ...env } })
  const { deny } = await $.env.set("PITBOARD_SERVED", (served = ""))
  if (!deny) pid = ofHooks.CLAUDE_PID
  return { send: (text) => $.process.send({ token, text }), read: () => $.process.read({ token }) }
}

// An older Claude Code cannot write to a child that runs. The bridge then names a pipe, and reads from that.
async function overNamedPipe($, argv, env) {
  const own = { PITBOARD_NAMED_PIPE: "1", CLAUDE_PLUGIN_ROOT: $.plugin.root, CLAUDE_PID: "" }
  const pieces = $.process.spawn({ argv, env: { ...env, ...own } })[Symbol.asyncIterator]()
  const read = async () => (await pieces.next()).value ?? {}
  const { pipe } = JSON.parse((await read()).text)
  let sent = Promise.resolve()
  const write = (text) => $.process.run(["tee", pipe], { stdin: text, timeoutMs: PATIENCE_MS })
  return { send: (text) => (sent = sent.catch(() => {}).then(() => write(text))), read }
}

async function listen($, channel) {
  let unread = ""
  for (let piece; (piece = await channel.read()).text !== undefined; ) {
    if (piece.stream === "stderr") continue
    const lines = (unread + piece.text).split("\n")
    unread = lines.pop()
    silent = false
    starts = 0
    for (const order of lines.map((line) => JSON.parse(line))) {
      if (order.id) answers.get(order.id)?.(order)
      else void whileIdle($)
    }
  }
}

async function tell($, request) {
  const channel = await bridge
  if (!channel) throw new Error("no bridge")
  const state = { session: await $.session.id(), revision, replaced, running, dialog, forking, replacing: !!swap }
  const text = JSON.stringify({ ...state, submitting: submitting > 0, ...request }, (_, value) => value?.toWellFormed?.() ?? value)
  await channel.send(text + "\n")
}

function notify($, request) {
  if (!silent) tell($, request).catch(() => {})
}

async function ask($, request) {
  if (!bridge || silent) return
  const id = ++asked
  let timer
  const order = await new Promise((answer) => {
    answers.set(id, answer)
    timer = $.clock.after(PATIENCE_MS, () => ((silent = true), answer()))
    tell($, { id, ...request }).catch(() => answer())
  })
  timer.cancel()
  answers.delete(id)
  show($, order?.status ?? "")
  if (order?.notice) say($, order.notice)
  return order
}

// Claude Code shows a line break in such a row as a broken character.
function say($, text) {
  for (const line of text.split(/\r?\n/)) $.ui.log(line)
}

// A host draws no band above the prompt, so it gets the hint as the status.
function show($, text) {
  const shown = text || (interactive ? "" : hint)
  if (shown !== status) $.ui.status((status = shown) || undefined)
}

function showHint($, text) {
  if (text === hint) return
  const wasStatus = status === hint
  hint = text
  if (interactive) $.ui.invalidate("ui.render")
  else if (wasStatus) show($, "")
}

async function renewHint($) {
  hintedAt = Date.now()
  const order = await ask($, { kind: "hint", command: commandName })
  showHint($, order?.text ?? "")
}

function drawHint($, e, next) {
  if (!hint || e.props?.hasSurvey) return next(e)
  return $.ui.resolve(e).Text({ dimColor: true, children: [`Pitboard: ${hint}`] })
}

// A command or a skill of the user's own may have the name already.
async function offerCommand($) {
  const isTaken = (await $.command.list()).some((each) => each.name === commandName && each.plugin !== $.plugin.name)
  if (isTaken) commandName = "pitboard-handoff"
  const description = "Rotate onto a handoff, or undo that"
  await $.command.register({ name: commandName, description, argumentHint: "[GOAL | undo]", immediate: true })
}

async function runHandoff($, e) {
  const { pitboard, env } = await commands($)
  const words = e.args.trim()
  const isUndo = /^(--)?undo$/i.test(words) // Taken for a goal, it would rotate once more.
  const argv = [...pitboard, "handoff", "--here", await $.session.id(), isUndo ? "--undo" : `--goal=${words}`]
  const { stdout, stderr } = await $.process.run(argv, { env, timeoutMs: 120_000 })
  say($, (stderr || stdout).trim().replace(/^pitboard: /, ""))
  return {} // With any text, even for display only, the command itself would be sent to the model.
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
  const effort = { level: efforts.get(agent_id ?? "") }
  return { ...whereabouts, hook_event_name: name, tool_name: tool, tool_use_id, tool_input, agent_id, effort }
}

// Has the bridge handle an event. The commands of ours that follow then exit in the shell; if it does not, they run.
async function standIn($, e, next) {
  const name = next.event.slice("classic.".length)
  if (e.session_id && !e.agent_id) whereabouts = { session_id: e.session_id, transcript_path: e.transcript_path, cwd: e.cwd }
  if (!pid || !SERVED_EVENTS.includes(name)) return next(e)
  const payload = await hookPayload($, name, e)
  if (!payload && !silent && bridge) return next(e)
  // The commands all read one variable, so no event is served while another is on its way to them unserved.
  const request = { kind: "hook", payload, expires_at: (Date.now() + PATIENCE_MS - HOOK_MARGIN_MS) / 1000 }
  const order = payload && whereabouts && !unservedEvents ? await ask($, request) : undefined
  return order?.do === "answer" ? passServed($, e, next, order.hook_result) : passUnserved($, e, next)
}

async function passServed($, e, next, ours) {
  return merged(ours, await passToCommands($, e, next, pid))
}

async function passUnserved($, e, next) {
  unservedEvents += 1
  try {
    return await passToCommands($, e, next, silent ? `silent:${pid}` : "")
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

// Asks again after each order that prepares a decision, and gives the decision.
async function decide($, request, signal) {
  let order = await ask($, request)
  const again = { ...request, again: true }
  let lastRead
  while (order && !signal?.aborted) {
    if (order.do === "wait") {
      if (order.status) showHint($, "") // No call renews it during a hold, and the status has the present figures.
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

async function recent($) {
  // A fork lacks the newest tool round, and all of a turn that was cut short.
  const all = await $.session.messages({ last: MOST_MESSAGES })
  const rows = all.slice(running ? -8 : -Math.min(8 + 3 * stepsOfTurn, 200))
  read = { ids: new Set(all.map((row) => row.uuid)), last: all.at(-1)?.uuid }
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

// The session's id changes, so the bridge is told which one the order was for.
async function restore($) {
  swap.begun = true
  const session = await $.session.id()
  mentioned = undefined // The old conversation gets back the text of the files that it mentioned.
  $.ui.invalidate("prompt.attachment")
  const refusal = await $.session.load({ id: swap.load }).then(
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

function guardsInForce($) {
  guards ??= ask($, { kind: "guards" }).then((order) => {
    if (!order) guards = undefined // A bridge that comes back is asked again.
    return order?.guards
  })
  return guards
}

// Claude Code tells a fresh conversation of its tools before it asks where they go. It would then leave a deferred one
// unnamed, or load it whole. Measuring the context makes it ask first.
function placeTools($) {
  return $.session.usage({ breakdown: "summary" }).catch(() => {})
}

async function describeTool($, e, next) {
  const described = await next(e)
  const isDeferred = (await guardsInForce($))?.deferred_tools.includes(e.tool)
  defersTools ||= !!isDeferred
  return isDeferred ? { ...described, isDeferred } : described
}

async function runCommand($, e, next) {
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

export function register(on) {
  // Set-up leaves out each line that is marked as newer for a Claude Code that would refuse it.
  on("tool.run", { tool: "Bash" }, ($, e, next) => runCommand($, e, next)) // a newer event
  on("tool.describe", ($, e, next) => describeTool($, e, next)) // a newer event

  on("session.start", ($, e, next) => {
    interactive = e.isInteractive
    $.clock.after(0, () => placeTools($))
    start($)
    offerCommand($).catch(() => {}) // a newer event
    return next(e)
  })

  on("classic.*", ($, e, next) => standIn($, e, next)) // a newer event
  on("command.run", { command: ["handoff", "pitboard-handoff"] }, ($, e, next) => (e.command === commandName ? runHandoff($, e) : next(e))) // a newer event
  on("ui.render", { component: "AbovePrompt" }, ($, e, next) => drawHint($, e, next)) // a newer event

  on("session.end", async ($, e, next) => {
    revision += 1
    stepsUntilSeen = stepsOfTurn = 0
    showHint($, "")
    if (served) await tellCommands($, "") // The plugin may be about to be unloaded.
    // The answer is awaited so that the last figures are on disk before the bridge is ended.
    await ask($, { kind: "end", running: running || Date.now() - abortedAt < 2000, payload: { reason: e.reason } })
    return next(e)
  })

  // Claude Code refuses a whole plugin that names an event which it lacks, and these two are newer than the rest.
  on("session.*", ($, e, next) => {
    if (next.event === "session.state") stateChanged($, e)
    if (next.event === "session.stop" && swap) swap.nudges = {} // the person's Stop stands
    return next(e)
  })

  on("session.measure", async ($, e, next) => {
    const usage = bridge && e.changed.includes("context") ? await $.session.usage({ breakdown: "summary" }) : e
    if (usage.context.breakdown) usage.context = { ...usage.context, breakdown: { ...usage.context.breakdown, gridRows: [] } }
    notify($, { kind: "measure", payload: usage })
    return next(e)
  })

  on("telemetry.log", { to: "collector" }, ($, e, next) => {
    if (e.event === "api_request") notify($, { kind: "telemetry", payload: e.attributes })
    return next(e)
  })

  on("prompt.submit", async ($, e, next) => {
    start($)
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
      guards = undefined
      queued = false
      stepsOfTurn = 0
    }
    return next(e)
  })

  on("turn.step", async function* ($, e, next) {
    efforts.set(e.agentId ?? "", e.effort)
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
    const result = yield* next({ ...e, ...order?.route })
    if (result.usage && !e.agentId) {
      answeredAt = Date.now()
      mentioned = undefined
    }
    if (result.usage) void reportMeters($)
    if (result.usage && Date.now() - hintedAt > BETWEEN_HINTS_MS) void renewHint($)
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
    efforts.delete(e.agentId ?? "")
    if (e.agentId) return next(e)
    running = false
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
    mentioned = unanswered.map((message) => message.text)
    $.ui.invalidate("prompt.attachment") // Claude Code then asks again about what kept prompts bring along.
    replaced = revision++
    return { messages }
  })

  // A prompt that is kept for its image would bring back the whole text of each file that it mentioned.
  on("prompt.*", ($, e, next) => {
    if (next.event === "prompt.mention") mentioned?.push(e.path)
    if (next.event !== "prompt.attachment" || e.type !== "file" || !mentioned) return next(e)
    const path = JSON.parse(e.text.match(/"file_path": ?("(?:[^"\\]|\\.)*")/)?.[1] ?? '""')
    const isNew = mentioned.some((words) => words.includes(path.split(/[\\/]/).at(-1)))
    return isNew ? next(e) : { text: null }
  })
}

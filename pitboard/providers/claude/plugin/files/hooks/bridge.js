// The way to `pitboard bridge`. Requests and orders are JSON lines: see control/bridge_protocol.py.
import { say, show, showHint } from "./screen.js"

export const PATIENCE_MS = 3000
const MOST_STARTS = 4

let installed // a promise of what set-up wrote: the commands to run
let bridge // a promise of the way to it
let starts = 0 // since one last spoke
let silent = false // it missed an answer, so nothing waits for it until it speaks again
let asked = 0
const answers = new Map()
let ofTurn // It keeps the session's `id` while a turn runs.
let pid // of this Claude Code, once a bridge with the environment of its hooks has been started
let session // It has a promise of `where` it runs, the `state()` that each request carries, and `whenCalled()`.

export function link() {
  return { isStarted: !!bridge, isSilent: silent, pid }
}

// A session's id cannot change during a turn of its main thread, so it need not be asked for at each request.
export function keepSessionId(isInTurn) {
  ofTurn = isInTurn ? {} : undefined
}

export function start($, ofSession) {
  session = ofSession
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
  if (await isTooOld($)) return
  installed = undefined
  const { argv, env } = await commands($)
  let channel
  try {
    channel = await overStandardInput($, [...argv, "-"], env)
  } catch {
    return overNamedPipe($, [...argv, await session.where], env)
  }
  await channel.send(`${await session.where}\n`)
  return channel
}

// Such a version does not say which messages still stand, so a rotation would bring rewound ones back. Hooks serve it.
async function isTooOld($) {
  try {
    await $.session.messages({ last: 1 })
    return false
  } catch (error) {
    return String(error).includes("(not last)")
  }
}

export function commands($) {
  return (installed ??= $.fs.read(`${$.plugin.root}/bridge.json`).then(JSON.parse))
}

// A timer would use up the hook's time budget. While a child runs, that clock stands still.
export async function pause($, seconds) {
  await $.process.run([...(await commands($)).pause, String(seconds)])
}

async function overStandardInput($, argv, env) {
  const ofHooks = await $.process.hookEnv()
  const { token } = await $.process.open({ argv, env: { ...ofHooks, ...env } })
  // An earlier copy of the plugin may have left the variable set. Where it cannot be changed, the commands keep their job.
  const { deny } = pid ? {} : await $.env.set("PITBOARD_SERVED", "")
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
      else void session.whenCalled()
    }
  }
}

async function tell($, request) {
  const channel = await bridge
  if (!channel) throw new Error("no bridge")
  const state = { session: await sessionId($), ...session.state() }
  const text = JSON.stringify({ ...state, ...request }, (_, value) => value?.toWellFormed?.() ?? value)
  await channel.send(text + "\n")
}

async function sessionId($) {
  const kept = ofTurn
  return kept ? (kept.id ??= await $.session.id()) : $.session.id()
}

export function notify($, request) {
  if (!silent) tell($, request).catch(() => {})
}

export async function ask($, request) {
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

// A stand-in for Claude Code. It loads the installed plugin, gives it `$`, sends it events and owns the clock.
// When the plugin uses a new part of `$`, add it to `makeApi`. Run the tests through test_plugin.py.
import assert from "node:assert/strict"
import fs from "node:fs"
import os from "node:os"
import path from "node:path"
import { test } from "node:test"
import { pathToFileURL } from "node:url"

import { Bridge } from "./bridge.mjs"

const PIPE = "/requests"

/** Declares a test that gets a started session. The options are `isOld`, `isInteractive`, `env` and `bridge`. */
export function scenario(name, options, body) {
  if (!body) return scenario(name, {}, options)
  test(name, async () => {
    const host = new Host(options)
    await host.load()
    if (!options.isOld) await host.emit("classic.SessionStart", { hook_event_name: "SessionStart" })
    host.startedEarly = host.bridge.isAlive
    await host.send("session.start", { isInteractive: options.isInteractive ?? true }).result
    await host.pass(0)
    await body(host, host.bridge)
    assert.deepEqual(host.bridge.faults, [])
  })
}

class Host {
  bridge = new Bridge()
  status = undefined // the line under the prompt box
  served = undefined // what the hook commands would find in their variable
  notices = []
  questions = [] // each with `text`, `options`, `choose(answer)` and `dismiss()`
  draft = "" // what the prompt box holds
  usage = { context: {}, rateLimits: [] }
  messages = []
  actions = [] // what the plugin did to the session, as [name, argument]
  #handlers = []
  #timers = new Set()
  #now = 1_800_000_000_000

  constructor(options) {
    this.options = options
    Object.assign(this.bridge, options.bridge)
    Date.now = () => this.#now
  }

  async setVariable(name, value) {
    if (name === "PITBOARD_SERVED") this.served = value
    else this.actions.push(["env.set", name])
    return {}
  }

  /** Loads a copy of the plugin, so that each of its modules starts with fresh state. */
  async load() {
    this.root = fs.mkdtempSync(path.join(os.tmpdir(), "plugin-"))
    fs.cpSync(process.env.PLUGIN, this.root, { recursive: true })
    fs.writeFileSync(path.join(this.root, "package.json"), '{"type": "module"}')
    this.$ = makeApi(this)
    const { modules } = JSON.parse(fs.readFileSync(path.join(this.root, "hooks", "hooks.json")))
    for (const name of modules) {
      const module = await import(pathToFileURL(path.join(this.root, "hooks", name)))
      module.register((pattern, ...rest) => this.#register(pattern, rest.at(-1), rest.at(-2)))
    }
  }

  #register(pattern, handler, matcher = {}) {
    assert.ok(this.#handlers.every((each) => each.pattern !== pattern), `Claude Code refuses a second ${pattern}.`)
    this.#handlers.push({ pattern, handler, matcher })
  }

  /**
   * Sends an event through the plugin. `proceed` is what Claude Code does if the event reaches it.
   * In what is returned, `passed` is the event as it got there, `result` is a promise, and `interrupt()` presses Esc.
   * `wasHeard` says whether the plugin was given the event at all.
   */
  send(event, fields = {}, proceed = () => ({})) {
    const controller = new AbortController()
    const sent = { passed: undefined, wasHeard: false, isDone: false, interrupt: () => controller.abort() }
    const finish = async (e) => {
      sent.passed = e
      return proceed(e)
    }
    const streams = event === "turn.step"
    let next = finish
    if (streams) next = async function* (e) { return finish(e) }
    for (const { pattern, handler, matcher } of [...this.#handlers].reverse()) {
      if (!matches(pattern, event) || !Object.keys(matcher).every((key) => fits(matcher[key], fields[key]))) continue
      sent.wasHeard = true
      const inner = Object.assign(next, { event, signal: controller.signal })
      next = (e) => handler(this.$, e, inner)
    }
    const outcome = streams ? drain(next(fields)) : Promise.resolve(next(fields))
    sent.result = outcome.finally(() => (sent.isDone = true))
    return sent
  }

  /** Sends an event, and lets all happen that takes no time. */
  async emit(event, fields, proceed) {
    const sent = this.send(event, fields, proceed)
    await this.pass(0)
    return sent
  }

  prompt(text = "Fix the parser.") {
    return this.emit("prompt.submit", { text, origin: { kind: "composer" } })
  }

  /** Begins a model call, of the main thread unless `agentId` is given. */
  modelCall(fields = {}) {
    return this.emit("turn.step", { turnId: "t1", index: 1, model: "opus", ...fields }, () => ({ usage: {} }))
  }

  after(milliseconds, run) {
    const timer = { at: this.#now + milliseconds, run }
    this.#timers.add(timer)
    return { cancel: () => this.#timers.delete(timer) }
  }

  /** Moves the clock on, and runs each timer on the way. No real time passes. */
  async pass(seconds) {
    const end = this.#now + seconds * 1000
    for (;;) {
      await new Promise(setImmediate)
      const [timer] = [...this.#timers].sort((one, other) => one.at - other.at)
      if (!timer || timer.at > end) break
      this.#timers.delete(timer)
      this.#now = timer.at
      timer.run()
    }
    this.#now = end
  }
}

function matches(pattern, event) {
  return pattern.endsWith("*") ? event.startsWith(pattern.slice(0, -1)) : pattern === event
}

function fits(wanted, value) {
  if (Array.isArray(wanted)) return wanted.some((each) => fits(each, value))
  return wanted instanceof RegExp ? typeof value === "string" && wanted.test(value) : wanted === value
}

async function drain(generator) {
  for (;;) {
    const { done, value } = await generator.next()
    if (done) return value
  }
}

function makeApi(host) {
  const record = (name) => async (argument) => {
    host.actions.push([name, argument])
    return {}
  }
  return {
    plugin: { root: host.root },
    env: { get: async (name) => host.options.env?.[name], set: (name, value) => host.setVariable(name, value) },
    fs: { read: async (file) => fs.readFileSync(file, "utf8") },
    clock: { after: (milliseconds, run) => host.after(milliseconds, run) },
    process: makeProcesses(host),
    session: { id: async () => "s1", usage: async () => host.usage, messages: async () => host.messages },
    ui: {
      status: (text) => (host.status = text),
      log: (text) => host.notices.push(text),
      invalidate: () => {},
      ask: (text, { options }) => ask(host, text, options),
    },
    prompt: { read: async () => ({ text: host.draft }), submit: record("prompt.submit") },
    command: { run: record("command.run"), list: async () => [], register: async () => ({}) },
    model: { fork: record("model.fork") },
    turn: { abort: record("turn.abort") },
  }
}

function makeProcesses(host) {
  const { bridge } = host
  const inEveryVersion = {
    async run([program, argument], options) {
      if (program === "sleep") return new Promise((resolve) => host.after(argument * 1000, resolve))
      assert.deepEqual([program, argument], ["tee", PIPE])
      bridge.receive(options.stdin)
    },
    async *spawn(command) {
      bridge.start(command)
      if (bridge.isAlive) yield { text: JSON.stringify({ pipe: PIPE }) + "\n" }
      for (let piece = await bridge.read(); piece.text !== undefined; piece = await bridge.read()) yield piece
    },
  }
  if (host.options.isOld) return inEveryVersion
  return {
    ...inEveryVersion,
    hookEnv: async () => ({ CLAUDE_PID: "77" }),
    open: async (command) => ({ token: bridge.start(command) }),
    send: async ({ text }) => bridge.receive(text),
    read: () => bridge.read(),
  }
}

// A plugin's question is a call of the AskUserQuestion tool, and so passes through the plugin's own hooks.
async function ask(host, text, options) {
  const show = () =>
    new Promise((resolve) => {
      const choose = (choice) => resolve({ choice })
      const dismiss = () => resolve({ deny: "The user doesn't want to proceed with this tool use." })
      host.questions.push({ text, options, choose, dismiss })
    })
  const { choice, deny } = await host.send("tool.call", { tool: "AskUserQuestion" }, show).result
  if (deny) throw new Error(deny)
  return choice
}

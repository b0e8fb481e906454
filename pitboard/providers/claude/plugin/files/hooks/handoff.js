// Offers a rotation inside the session: the /handoff command, and the hint above the prompt.
import { ask, commands } from "./bridge.js"
import { say, showHint } from "./screen.js"

const BETWEEN_HINTS_MS = 5000 // during a turn

export let commandName = "handoff"
let isRenewing = false
let hasNewCall = false

export function followCallWithHint($) {
  hasNewCall = true
  if (!isRenewing) keepRenewing($)
}

// The log lags and a long tool may follow, so the hint is renewed once more a while after the last call.
function keepRenewing($) {
  if (hasNewCall) {
    hasNewCall = false
    isRenewing = true
    $.clock.after(BETWEEN_HINTS_MS, () => keepRenewing($))
  } else {
    isRenewing = false
  }
  void renewHint($)
}

export async function renewHint($) {
  const order = await ask($, { kind: "hint", command: commandName })
  showHint($, order?.text ?? "")
}

// A command or a skill of the user's own may have the name already.
export async function offerCommand($) {
  const isTaken = (await $.command.list()).some((each) => each.name === commandName && each.plugin !== $.plugin.name)
  if (isTaken) commandName = "pitboard-handoff"
  const description = "Rotate onto a handoff, or undo that"
  await $.command.register({ name: commandName, description, argumentHint: "[GOAL | undo]", immediate: true })
}

export async function runHandoff($, e, next) {
  if (e.command !== commandName) return next(e)
  const { pitboard, env } = await commands($)
  const words = e.args.trim()
  const isUndo = /^(--)?undo$/i.test(words) // Taken for a goal, it would rotate once more.
  const argv = [...pitboard, "handoff", "--here", await $.session.id(), isUndo ? "--undo" : `--goal=${words}`]
  const { stdout, stderr } = await $.process.run(argv, { env, timeoutMs: 120_000 })
  say($, (stderr || stdout).trim().replace(/^pitboard: /, ""))
  return {} // With any text, even for display only, the command itself would be sent to the model.
}

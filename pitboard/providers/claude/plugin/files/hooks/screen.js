// What the plugin shows on the agent's own screen: notices, the status, and the line above the prompt.
let status = ""
let hint = ""
let hasBand = false // Only a terminal draws one above the prompt.

export function useBand(isInTerminal) {
  hasBand = isInTerminal
}

// Claude Code shows a line break in such a row as a broken character.
export function say($, text) {
  for (const line of text.split(/\r?\n/)) $.ui.log(line)
}

// A host draws no band above the prompt, so it gets the hint as the status.
export function show($, text) {
  const shown = text || (hasBand ? "" : hint)
  if (shown !== status) $.ui.status((status = shown) || undefined)
}

export function showHint($, text) {
  if (text === hint) return
  const wasStatus = status === hint
  hint = text
  if (hasBand) $.ui.invalidate("ui.render")
  else if (wasStatus) show($, "")
}

export function drawHint($, e, next) {
  if (!hint || e.props?.hasSurvey) return next(e)
  return $.ui.resolve(e).Text({ dimColor: true, children: [`Pitboard: ${hint}`] })
}

// A stand-in for `pitboard bridge`. A test says how it answers, and reads what it was told.
const protocol = JSON.parse(process.env.PROTOCOL)

export class Bridge {
  /** Gives the fields of the order that answers a request, or nothing for "go". A test replaces it. */
  answer = (request) => ({})
  requests = []
  where = undefined // "terminal" or "headless", once it has been told
  starts = [] // the command of each
  faults = [] // breaches of the protocol, which fail the test
  isOutOfDate = false // It then exits at once and says nothing, as the real one does.
  hangs = false
  isAlive = false
  #output = []
  #wake = () => {}

  /** Returns the requests of one kind. */
  told(kind) {
    return this.requests.filter((request) => request.kind === kind)
  }

  start(command) {
    this.starts.push(command)
    this.where = command.argv.at(-1)
    this.#output = []
    this.isAlive = !this.isOutOfDate
  }

  die() {
    this.isAlive = false
    this.#wake()
  }

  /** Has the plugin ask for orders. */
  call() {
    this.write("{}\n")
  }

  write(text, stream = "stdout") {
    this.#output.push({ text, stream })
    this.#wake()
  }

  /** Returns the next piece of output, which has no text once the bridge has exited. */
  async read() {
    while (this.isAlive && !this.#output.length) await new Promise((wake) => (this.#wake = wake))
    return this.#output.shift() ?? {}
  }

  receive(line) {
    if (!this.isAlive) throw new Error("broken pipe")
    if (this.where === "-") return void (this.where = line.trim())
    const request = JSON.parse(line)
    this.#expect([request.kind], protocol.requestKinds)
    this.#expect(Object.keys(request), protocol.requestFields)
    this.requests.push(request)
    if (request.id && !this.hangs) this.write(this.lineFor(request, this.answer(request)))
  }

  /** Returns the line that answers a request with these fields. */
  lineFor(request, fields) {
    const order = { ...protocol.defaultOrder, ...fields }
    this.#expect([order.do], protocol.orderKinds)
    this.#expect(Object.keys(order), Object.keys(protocol.defaultOrder))
    return JSON.stringify({ ...order, id: request.id }) + "\n"
  }

  #expect(names, known) {
    for (const name of names) {
      if (!known.includes(name)) this.faults.push(`The protocol has no "${name}".`)
    }
  }
}

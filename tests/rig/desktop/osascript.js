// Stands for `osascript -l JavaScript -e SCRIPT ARGUMENTS`. It runs the script on the terms that the scripting
// dictionaries of Terminal.app, iTerm2 and Ghostty have for focusing, and any other term is an error.
const fs = require("fs");
const [, , , language, , script, ...argv] = process.argv;
const desktop = JSON.parse(fs.readFileSync(`${process.env.HOME}/desktop.json`));
const note = (words) => fs.appendFileSync(`${process.env.HOME}/done`, `${words}\n`);

function scriptable(name, terms, settable = []) {
  return new Proxy(terms, {
    get(_, term) {
      if (term in terms) return terms[term];
      throw new Error("Can't get object. (-1728)");
    },
    set(_, term, value) {
      if (!settable.includes(term)) throw new Error("Can't set that. (-10006)");
      note(`${name} ${term}=${value}`);
      return true;
    },
  });
}

const each = (make) => () => {
  if (desktop.refuses) throw new Error("An error occurred. (-1743)");
  return desktop.ttys.map(make);
};
const selectable = (name, terms) => scriptable(name, { ...terms, select: () => note(`select ${name}`) });
const applications = {
  "com.apple.Terminal": {
    windows: each((tty, n) => {
      const processes = () => (n === desktop.finished ? [] : ["login"]);
      const tab = scriptable(`tab ${n}`, { tty: () => tty, processes }, ["selected"]);
      return scriptable(`window ${n}`, tty ? { tabs: () => [tab] } : {}, ["frontmost", "miniaturized"]);
    }),
  },
  "com.googlecode.iterm2": {
    windows: each((tty, n) => {
      const session = selectable(`session ${n}`, { tty: () => tty });
      return selectable(`window ${n}`, { tabs: () => [selectable(`tab ${n}`, { sessions: () => [session] })] });
    }),
  },
  "com.mitchellh.ghostty": {
    terminals: each((tty, n) => scriptable("", desktop.old ? { id: () => n } : { id: () => n, tty: () => tty })),
    focus: (terminal) => note(`focus terminal ${terminal.id()}`),
  },
};
const Application = (id) => scriptable(id, { ...applications[id], activate: () => note(`activate ${id}`) });

try {
  if (language !== "JavaScript") throw new Error("syntax error (-2740)");
  console.log(require("vm").runInNewContext(`${script}; run(argv)`, { Application, argv }) ?? "");
} catch (error) {
  console.error(`execution error: Error: ${error.message}`);
  process.exit(1);
}

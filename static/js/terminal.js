// Plays qrsh's part: every request carries the whole state of the input, as gridweb_agent/wire.py describes it.
const PIECE = 2 ** 16;
const KEPT = 2 ** 17; // of the newest output, to be shown again after a reload
const TAKEOVER = 2 ** 20; // turns, so that an earlier page's word no longer counts

const element = document.getElementById("terminal");
const stream = JSON.parse(element.dataset.stream);
const shelf = `terminal ${stream}`;
const terminal = new Terminal({ cursorBlink: true, scrollback: 5000 });
const fitting = new FitAddon.FitAddon();

let input = null; // until the process has been heard
let typed = ""; // this and the next hold a character for each byte
let kept = sessionStorage.getItem(shelf) ?? "";
let ended = false;
let closing = false;

const say = (text) => (document.getElementById("terminal-state").textContent = text);
const bytesOf = (text) => Uint8Array.from(text, (letter) => letter.charCodeAt(0));
const unacknowledged = () => atob(input.data).length;
const change = (fields) => Object.assign(input, fields, { turn: input.turn + 1 });

function end(text) {
  ended = true;
  say(text);
  document.getElementById("hang-up").hidden = true;
}

async function exchange(more = {}) {
  while (!ended) {
    const body = JSON.stringify({ stream, input: input ?? {}, started: Boolean(input), ...more });
    try {
      const response = await fetch("/terminal/exchange", { method: "POST", headers: { "X-CSRFToken": element.dataset.token }, body });
      if (response.ok) return await response.json();
      if (response.status < 500) end("The server refuses this terminal. Reload the page.");
    } catch {
      say("The connection is lost. Reconnecting…");
    }
    await new Promise((resume) => setTimeout(resume, 500));
  }
  return {};
}

function loadTyped() {
  if (!input || input.data || !typed) return false;
  change({ data: btoa(typed.slice(0, PIECE)) });
  typed = typed.slice(PIECE);
  return true;
}

function type(bytes) {
  typed += bytes;
  if (loadTyped()) exchange();
}

async function take({ offset = 0, stdout = "", taken = 0, turn = 0 }) {
  input ??= { turn: turn + TAKEOVER, offset: taken, data: "", taken: offset, size: [terminal.rows, terminal.cols] };
  if (turn > input.turn) return end("This terminal has been opened elsewhere.");
  say("Running.");
  if (input.data && taken >= input.offset + unacknowledged()) change({ offset: taken, data: "" });
  if (stdout && offset === input.taken) {
    const piece = atob(stdout);
    await new Promise((done) => terminal.write(bytesOf(piece), done));
    kept = (kept + piece).slice(-KEPT);
    change({ taken: offset + piece.length });
  }
  loadTyped();
}

document.getElementById("hang-up").addEventListener("click", () => {
  closing = true;
  exchange({ hang_up: true });
});
terminal.loadAddon(fitting);
terminal.open(element);
fitting.fit();
terminal.focus();
await new Promise((done) => terminal.write(bytesOf(kept), done)); // before listening: old queries get no answer
terminal.onData((text) => type(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("")));
terminal.onBinary(type);
terminal.onResize(({ rows, cols }) => input && change({ size: [rows, cols] }) && exchange());
new ResizeObserver(() => fitting.fit()).observe(element);
addEventListener("pagehide", () => (ended ? sessionStorage.removeItem(shelf) : sessionStorage.setItem(shelf, kept)));

while (!ended) {
  const news = await exchange({ wait: true, explain: true });
  if (news.output) await take(news.output);
  else if ("status" in news) end(closing ? "Closed." : news.message || `It has ended with status ${news.status}.`);
}

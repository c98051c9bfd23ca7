// Follows a job's output. Only its end is ever fetched, so a log of any size opens at once.

import { bytes } from "./amounts.js";

const PIECE = 128 * 1024;
const KEPT = 8 * PIECE;
const PAUSES = { least: 300, most: 3000, afterEnd: 30000 };
const ERRORS_EVERY = 5; // rounds
const COLOUR_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;
const CONTROLS = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]/g;

// As a terminal would leave it: a progress bar shows its last state.
function readable(text) {
  const lines = text.replace(COLOUR_CODES, "").replace(CONTROLS, "·").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

class Follower {
  constructor(card) {
    this.card = card;
    this.log = card.querySelector(".log");
    this.text = new Text();
    card.addEventListener("click", ({ target }) => {
      if (target.closest("[data-stream]")) this.follow(target.closest("[data-stream]"));
      if (target.closest("[data-earlier]")) this.showEarlier();
    });
    this.begin();
  }

  // A run that failed has most likely said why among its errors.
  async begin() {
    const hasErrors = this.card.dataset.ended === "failed" && (await this.measureErrors());
    this.follow(this.part(hasErrors ? "[data-stream=stderr]" : "[data-stream]"));
  }

  part(selector) {
    return this.card.querySelector(selector);
  }

  url(stream, ending, query) {
    const { url, task } = this.card.dataset;
    return `${url}/${stream}${ending}?${new URLSearchParams({ ...(task && { task }), ...query })}`;
  }

  async read(stream, query) {
    try {
      const response = await fetch(this.url(stream, "/piece", query));
      if (!response.headers.has("X-Size")) return await response.json();
      const [start, size] = ["X-Offset", "X-Size"].map((name) => Number(response.headers.get(name)));
      return { start, size, data: new Uint8Array(await response.arrayBuffer()) };
    } catch {
      return { problem: "the server does not answer" };
    }
  }

  async follow(button) {
    const { stream, path } = button.dataset;
    const view = (this.view = { stream, start: 0, size: 0, data: new Uint8Array(), kept: KEPT });
    for (const other of this.card.querySelectorAll("[data-stream]")) other.ariaPressed = other === button;
    this.part(".path").textContent = path;
    this.part("[data-download]").href = this.url(stream, "", {});
    this.log.replaceChildren();
    this.log.dataset.placeholder = "Reading…";
    for (let pause = PAUSES.least, round = 0; this.view === view && this.card.isConnected; ) {
      if (!document.hidden && !this.isBeingRead()) {
        const ended = "ended" in this.card.dataset;
        const before = view.size;
        const whole = await this.catchUp(view, ended);
        pause = view.size === before ? Math.min(1.3 * pause, ended ? PAUSES.afterEnd : PAUSES.most) : PAUSES.least;
        const errors = ended || round++ % ERRORS_EVERY === 0 ? await this.measureErrors() : undefined;
        // A read that failed is tried again even after the end, since the server or the host may come back.
        if (ended && whole && errors !== undefined) return;
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }

  atEnd() {
    return this.log.scrollHeight - this.log.scrollTop - this.log.clientHeight < 24;
  }

  // Text that is selected, or scrolled back to, stays where it is.
  isBeingRead() {
    const selection = getSelection();
    return !this.atEnd() || (!selection.isCollapsed && selection.containsNode(this.log, true));
  }

  async catchUp(view, ended) {
    const end = view.start + view.data.length;
    let piece = await this.read(view.stream, end ? { offset: end } : {});
    // A file that was cut short, or that grows faster than it can be shown, is taken up again at its end.
    if (end && (piece.size < end || piece.size > end + PIECE)) piece = await this.read(view.stream, {});
    if (this.view !== view) return true;
    if (piece.problem) {
      this.log.dataset.placeholder = `${piece.problem[0].toUpperCase()}${piece.problem.slice(1)}.`;
      this.part(".extent").textContent = view.size ? piece.problem : "";
      return false;
    }
    const joined = piece.start === end ? join(view.data, piece.data) : piece.data;
    view.data = joined.slice(-view.kept);
    view.start = piece.start + piece.data.length - view.data.length;
    view.size = piece.size;
    this.log.dataset.placeholder = ended ? "Nothing was written here." : "Nothing has been written yet.";
    if (piece.data.length || piece.start !== end) this.show(view, 0);
    this.describe(view, ended);
    return view.start + view.data.length >= view.size;
  }

  async showEarlier() {
    const view = this.view;
    const [start, length] = [view.start, Math.min(PIECE, view.start)];
    const piece = await this.read(view.stream, { offset: start - length, length });
    if (this.view !== view || view.start !== start || !piece.data) return;
    Object.assign(view, { data: join(piece.data, view.data), start: piece.start, kept: view.kept + PIECE });
    this.show(view, this.log.scrollHeight);
    this.describe(view, "ended" in this.card.dataset);
  }

  show(view, fromEnd) {
    this.text.data = readable(new TextDecoder().decode(view.data, { stream: true }));
    this.log.replaceChildren(...(this.text.length ? [this.text] : []));
    this.log.scrollTop = this.log.scrollHeight - fromEnd - (fromEnd && this.log.clientHeight / 2);
  }

  describe(view, ended) {
    const extent = view.start ? `the last ${bytes(view.size - view.start)} of ${bytes(view.size)}` : bytes(view.size);
    const notes = [view.data.includes(0) && "binary data", extent, !ended && "following"];
    this.part(".extent").textContent = notes.filter(Boolean).join(" · ");
    this.part("[data-earlier]").hidden = !view.start;
  }

  async measureErrors() {
    if (!this.part(".size")) return 0;
    const { size } = await this.read("stderr", { length: 0 });
    this.part(".size").textContent = size ? bytes(size) : "";
    return size;
  }
}

function join(first, second) {
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}

const followed = new WeakSet();
document.addEventListener("gridweb:shown", () => {
  for (const card of document.querySelectorAll(".output")) {
    if (!followed.has(card)) new Follower(card);
    followed.add(card);
  }
});

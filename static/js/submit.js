// The script's editor. After each pause in typing, the server makes script and fields agree, and gives its verdict.

import { edits, form, showStart, showValue } from "./fields.js";
import { showTimes } from "./times.js";

const PAUSE_MILLISECONDS = 200;
const RETRY_MILLISECONDS = 2000;
const MAX_SCRIPT = 4 * 2 ** 20;
const DRAFT = `drafts/${form.dataset.user}/${location.search}`;
const byId = (id) => document.getElementById(id);
const { script, script_name: scriptName } = form.elements;

// A draft is the script and what is kept beside it. Every other field follows from the script.
const DRAFT_FIELDS = ["script", "script_name", "args", "start_after"];
const draft = () => JSON.stringify(DRAFT_FIELDS.map((name) => form.elements[name].value));
const untouched = draft();
let scriptedStart = null;

function showDraft(saved) {
  JSON.parse(saved).forEach((value, index) => showValue(form.elements[DRAFT_FIELDS[index]], value));
  showStart(scriptedStart);
  byId("restored").hidden = saved === untouched;
}

showDraft(sessionStorage.getItem(DRAFT) ?? untouched);

ace.config.set("useStrictCSP", true);
const editor = ace.edit("editor", {
  value: script.value,
  mode: "ace/mode/sh",
  newLineMode: "unix",
  minLines: 13,
  maxLines: 24,
  wrap: true,
  showPrintMargin: false,
  showFoldWidgets: false,
  highlightActiveLine: false,
  displayIndentGuides: false,
  behavioursEnabled: false,
  enableAutoIndent: false,
  enableKeyboardAccessibility: true,
  textInputAriaLabel: "Script",
});
editor.renderer.setScrollMargin(8, 8);
editor.renderer.setPadding(12);

let markers = [];
function markDirectives() {
  const { session } = editor;
  markers.forEach((marker) => session.removeMarker(marker));
  markers = session.doc.getAllLines().flatMap((line, row) =>
    line.startsWith("#$") ? session.addMarker(new ace.Range(row, 0, row, 1), "directive", "fullLine") : [],
  );
}

// Replaces only what differs, so that the cursor, the scroll and the history of undoing stay.
function showScript(text) {
  const old = editor.getValue();
  if (text === old) return;
  let [start, tail] = [0, 0];
  while (start < old.length && old[start] === text[start]) start++;
  while (tail < Math.min(old.length, text.length) - start && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  const [from, to] = [start, old.length - tail].map((index) => editor.session.doc.indexToPosition(index));
  editor.session.replace(ace.Range.fromPoints(from, to), text.slice(start, text.length - tail));
}

let timer = null;
let asking = Promise.resolve();
let isShowing = false;

function checkAfter(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(() => (asking = asking.then(check).catch(tryAgain)), milliseconds);
}

const checkSoon = () => checkAfter(PAUSE_MILLISECONDS);

function tryAgain() {
  tell("The server does not answer.");
  checkAfter(RETRY_MILLISECONDS);
}

async function check() {
  const [sent, marks] = [script.value, edits()];
  const headers = JSON.parse(document.body.getAttribute("hx-headers:inherited"));
  const body = new URLSearchParams(new FormData(form));
  const answer = await (await fetch(`/submit/check${location.search}`, { method: "POST", headers, body })).json();
  if (script.value !== sent) return; // the next check is on its way
  marks.forEach((mark) => mark.remove());
  isShowing = true;
  showScript(answer.script ?? sent);
  isShowing = false;
  const pending = edits().map((mark) => mark.value);
  for (const control of form.querySelectorAll(".fields [name]")) {
    const isBusy = pending.includes(control.name) || (control === document.activeElement && control.type === "text");
    if (answer.values && control.name in answer.values && !isBusy) showValue(control, answer.values[control.name]);
    control.classList.toggle("is-invalid", control.name === answer.fault);
    control.ariaInvalid = control.name === answer.fault;
  }
  if (answer.values && answer.scripted_start !== scriptedStart) showStart((scriptedStart = answer.scripted_start));
  for (const [id, html] of Object.entries(answer.parts)) byId(id).innerHTML = html;
  showTimes();
  if (answer.again) checkAfter(RETRY_MILLISECONDS);
}

function tell(problem) {
  byId("verdict").replaceChildren(Object.assign(document.createElement("p"), { className: "notice tone-bad", textContent: problem }));
}

async function upload(file) {
  if (file.size > MAX_SCRIPT) return tell(`${file.name} is larger than the 4 MiB that a script may be.`);
  try {
    editor.setValue(new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer()), -1);
    scriptName.value = file.name;
  } catch {
    tell(`${file.name} is not UTF-8 text, so editing it here would harm it. Submit it with qsub.`);
  }
}

editor.on("change", () => {
  script.value = editor.getValue();
  markDirectives();
  if (!isShowing) checkSoon();
});
form.addEventListener("edited", checkSoon);
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  if (event.ctrlKey || event.metaKey) form.requestSubmit();
  // A job is too much to start with the Enter that ends a field.
  if (event.ctrlKey || event.metaKey || event.target.matches(".fields input")) event.preventDefault();
});
byId("upload").addEventListener("change", async ({ target }) => {
  await upload(target.files[0]);
  target.value = "";
});
byId("discard").addEventListener("click", () => {
  edits().forEach((mark) => mark.remove());
  showDraft(untouched);
  editor.setValue(script.value, -1);
  editor.focus();
  checkSoon();
});
byId("download").addEventListener("click", () => {
  const href = URL.createObjectURL(new Blob([script.value]));
  Object.assign(document.createElement("a"), { href, download: scriptName.value }).click();
  URL.revokeObjectURL(href);
});

// A draft outlasts a look at another page, until it is submitted or saved.
let isStored = false;
document.addEventListener("htmx:before:response", ({ detail }) => (isStored = detail.ctx.response.headers.has("HX-Redirect")));
addEventListener("pagehide", () => {
  if (isStored || draft() === untouched) sessionStorage.removeItem(DRAFT);
  else sessionStorage.setItem(DRAFT, draft());
});

markDirectives();
checkSoon();

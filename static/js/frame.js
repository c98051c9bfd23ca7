// What every page does. A page's own script listens for "gridweb:shown", which follows each change of the content.

import { showTimes } from "./times.js";

const TOAST_MILLISECONDS = 6000;
const byId = (id) => document.getElementById(id);
const on = (name, listener) => document.addEventListener(name, listener);

function shown() {
  showTimes();
  for (const note of document.querySelectorAll(".toast-note.passing")) {
    note.classList.remove("passing");
    setTimeout(() => note.remove(), TOAST_MILLISECONDS);
  }
  document.dispatchEvent(new Event("gridweb:shown"));
}

function selecting() {
  const selection = getSelection();
  return !selection.isCollapsed && byId("live") && selection.containsNode(byId("live"), true);
}

on("DOMContentLoaded", shown);
on("htmx:finally:swap", shown);
setInterval(() => selecting() || showTimes(), 1000);

// An update waits while text is selected or a button is held down. Only the newest is then shown.
let pressed = false;
let postponed = null;

function catchUp() {
  if (!postponed || pressed || selecting()) return;
  const { region, text } = postponed;
  postponed = null;
  if (region.isConnected) htmx.swap({ sourceElement: region, target: region, swap: "innerMorph", text });
}

on("htmx:ws:before:message:incoming", (event) => {
  event.preventDefault();
  postponed = { region: event.target, text: event.detail.message.data };
  catchUp();
});
on("selectionchange", catchUp);
on("pointerdown", (event) => (pressed = event.button === 0 && !event.target.closest("select")));
for (const name of ["pointerup", "pointercancel"]) {
  on(name, () => {
    pressed = false;
    setTimeout(catchUp);
  });
}

on("htmx:ws:close", ({ detail }) => {
  if (detail.reason === "closed" && !document.hidden) byId(detail.code >= 4000 ? "socket-refused" : "socket-lost").hidden = false;
});
on("htmx:ws:after:connection", () => (byId("socket-lost").hidden = true));

// A whole error page does not belong inside the element that asked.
const complain = () => byId("toasts").replaceChildren(byId("no-answer").content.cloneNode(true));
on("htmx:before:swap", (event) => {
  if (event.detail.ctx.response?.status >= 400 && /^\s*<!doctype/i.test(event.detail.ctx.text)) {
    event.preventDefault();
    complain();
  }
});
on("htmx:error", ({ detail }) => detail.error?.name === "TypeError" && complain());

on("htmx:confirm", (event) => {
  const { ctx, issueRequest, dropRequest } = event.detail;
  if (!ctx.confirm) return;
  event.preventDefault();
  const dialog = byId("confirm");
  byId("confirm-question").textContent = ctx.confirm;
  dialog.querySelector("[value=yes]").textContent = ctx.sourceElement.textContent.trim() || "Yes";
  dialog.returnValue = "";
  dialog.addEventListener("close", () => (dialog.returnValue ? issueRequest() : dropRequest()), { once: true });
  dialog.showModal();
});

async function copy(button) {
  await navigator.clipboard.writeText(button.parentElement.querySelector("pre").textContent);
  const label = button.querySelector("span");
  label.textContent = "Copied";
  setTimeout(() => (label.textContent = "Copy"), 1500);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  dataset.bsTheme = dataset.bsTheme === "dark" ? "light" : "dark";
  localStorage.setItem("theme", dataset.bsTheme);
  document.dispatchEvent(new Event("gridweb:theme"));
}

on("click", ({ target }) => {
  if (target.closest("[data-theme-switch]")) switchTheme();
  if (target.closest("[data-copy]")) copy(target.closest("[data-copy]"));
  target.closest("[data-dismiss]")?.parentElement.remove();
  target.closest("[data-close]")?.closest("dialog").close();
  byId(target.closest("[data-open]")?.dataset.open)?.showModal();
});

on("htmx:after:request", ({ target }) => target.matches?.("[data-closes]") && target.closest("dialog").close());

on("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  (document.querySelector("main input[type=search]") ?? byId("find"))?.focus();
});

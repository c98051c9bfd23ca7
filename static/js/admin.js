// The dialogs of the admins' pages, and the rows of the configuration's forms.

import "./heat-map.js";

const byId = (id) => document.getElementById(id);
const on = (name, listener) => document.addEventListener(name, listener);

on("gridweb:shown", () => {
  const dialog = document.querySelector("dialog[data-show]");
  dialog?.removeAttribute("data-show");
  dialog?.showModal();
  const wrong = document.querySelector(".setting.wrong:not([data-visited])");
  for (const setting of document.querySelectorAll(".setting.wrong")) setting.dataset.visited = "";
  wrong?.querySelector("input, select, textarea, button")?.focus();
});

function showAction() {
  const form = byId("control").querySelector("form");
  const chosen = form.querySelector("[name=action]:checked");
  form.querySelector("[data-verb]").textContent = chosen.nextElementSibling.textContent;
  form.reason.required = chosen.value === "drain";
  form.reason.disabled = !["drain", "disable", "suspend"].includes(chosen.value);
}

function openControl(button) {
  const dialog = byId("control");
  const form = dialog.querySelector("form");
  form.reset();
  form.queues.value = button.form.queues.value;
  dialog.querySelector("[data-place]").textContent = button.dataset.control;
  showAction();
  dialog.showModal();
}

function noteEdit(element) {
  element.closest(".setting")?.classList.add("edited");
  element.closest("#editor")?.setAttribute("data-edited", "");
}

function addRow(button) {
  const template = button.parentElement.querySelector("template");
  template.before(template.content.cloneNode(true));
  template.previousElementSibling.querySelector("input").focus();
}

function removeRow(button) {
  noteEdit(button);
  button.closest(".row-list").querySelector("[data-add-row]").focus();
  button.parentElement.remove();
}

// A list of suggestions completes a whole value, so for several names each suggestion follows those already typed.
function suggestNext(input) {
  if (!input.dataset.several) {
    input.dataset.several = input.list.id;
    input.after(Object.assign(document.createElement("datalist"), { id: `${input.id || input.name}-${Math.random()}` }));
    input.setAttribute("list", input.nextElementSibling.id);
  }
  const typed = input.value.match(/^.*[\s,]/)?.[0] ?? "";
  const given = new Set(typed.split(/[\s,]+/));
  const names = [...byId(input.dataset.several).options].map((option) => option.value).filter((name) => !given.has(name));
  input.list.replaceChildren(...names.map((name) => new Option("", typed + name)));
}

const BUTTONS = { "[data-control]": openControl, "[data-add-row]": addRow, "[data-remove-row]": removeRow };

on("click", ({ target }) => {
  if (target.closest("[data-discard]")) byId("editor").removeAttribute("data-edited");
  for (const [selector, act] of Object.entries(BUTTONS)) {
    if (target.closest(selector)) act(target.closest(selector));
  }
});

on("input", ({ target }) => {
  noteEdit(target);
  if (target.matches("#control [name=action]")) showAction();
  if (target.matches("[data-several]")) suggestNext(target);
});

on("htmx:before:response", ({ detail }) => detail.ctx.hx.redirect && byId("editor")?.removeAttribute("data-edited"));
addEventListener("beforeunload", (event) => document.querySelector("#editor[data-edited]") && event.preventDefault());

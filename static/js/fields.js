// The job's fields. The form lists those that the user has edited, since only they are written into the job.

export const form = document.getElementById("job-form");
const notBefore = document.getElementById("not-before");
const picker = document.getElementById("picker");
const field = (name) => form.elements.namedItem(name);

export const edits = () => [...form.querySelectorAll("[name=edited]")];

// Each edit makes a new mark, so that an answer can tell which of them it has seen.
function markEdited(name) {
  edits().find((mark) => mark.value === name)?.remove();
  form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "edited", value: name }));
  form.dispatchEvent(new Event("edited"));
}

export function showValue(control, value) {
  if (control.type === "checkbox") control.checked = Boolean(value);
  else if (control.value !== value) {
    // A script may ask for what no choice offers, such as a pattern of queues.
    if (control.options && ![...control.options].some((option) => option.value === value)) {
      control.querySelector("[data-written]")?.remove();
      control.appendChild(new Option(value)).dataset.written = "";
    }
    control.value = value;
    if (value) control.closest("details")?.setAttribute("open", "");
  }
}

function enter(name, value) {
  showValue(field(name), value);
  markEdited(name);
}

form.addEventListener("input", ({ target }) => {
  if (target === notBefore) enter("start_after", target.value && String(new Date(target.value) / 1000));
  else if (target.id === "add-resource") {
    enter("resources", [field("resources").value, target.value].filter(Boolean).join(","));
    target.value = "";
  } else if (target.name) markEdited(target.name);
});

// A script's own -a line takes the place of the field.
export function showStart(scripted) {
  const seconds = scripted || field("start_after").value;
  const moment = new Date(seconds * 1000);
  notBefore.value = seconds && new Date(moment - moment.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
  notBefore.readOnly = Boolean(scripted);
  document.getElementById("scripted-start").hidden = !scripted;
  if (seconds) notBefore.closest("details").open = true;
}

document.addEventListener("click", ({ target }) => {
  const name = target.closest("[data-browse]")?.dataset.browse;
  if (name) {
    picker.dataset.field = name;
    const where = { path: field(name).value, workdir: name === "workdir" ? "" : field("workdir").value };
    document.getElementById("listing").replaceChildren();
    htmx.ajax("GET", `/submit/directories?${new URLSearchParams(where)}`, { target: "#listing" });
    picker.showModal();
  }
  const chosen = target.closest("[data-choose]")?.dataset.choose;
  if (chosen) {
    enter(picker.dataset.field, chosen);
    picker.close();
  }
});

for (const select of form.querySelectorAll("select[data-value]")) showValue(select, select.dataset.value);
showStart();

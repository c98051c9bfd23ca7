// Ticking jobs in the list. A click with Shift ticks all since the last one.

const form = document.getElementById("choice");
const boxes = () => [...form.querySelectorAll("[name=job]")];
let last = null;

function count() {
  const chosen = boxes().filter((box) => box.checked).length;
  document.getElementById("bulk").hidden = !chosen;
  document.getElementById("chosen-count").textContent = `${chosen} chosen`;
  const all = document.getElementById("choose-all");
  if (!all) return;
  all.checked = chosen > 0 && chosen === boxes().length;
  all.indeterminate = chosen > 0 && !all.checked;
}

form.addEventListener("click", ({ target, shiftKey }) => {
  const all = boxes();
  if (target.id === "choose-all") all.forEach((box) => (box.checked = target.checked));
  if (target.name === "job") {
    const [from, to] = [all.indexOf(last), all.indexOf(target)].sort((a, b) => a - b);
    if (shiftKey && from >= 0) all.slice(from, to + 1).forEach((box) => (box.checked = target.checked));
    last = target;
  }
  setTimeout(count); // after a reset has taken effect
});
document.addEventListener("gridweb:shown", count);

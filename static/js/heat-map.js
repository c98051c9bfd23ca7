// The heat map's cells, made from a few bytes for each host. Only the cells that changed are touched.

const STEPS = { ArrowLeft: () => -1, ArrowRight: () => 1, ArrowUp: (row) => -row, ArrowDown: (row) => row };
const GRAVEST = "EusdAao";
const drawn = new WeakMap();

function line(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function draw(cell, [name, heat, used, slots, letters], { measure, states, named }) {
  const letter = [...GRAVEST].find((each) => letters.includes(each)) ?? letters[0];
  const amount = measure === "slots" ? `${used}/${slots} slots` : `${heat}% ${measure}`;
  const words = [...letters].map((each) => `${states[each][0]} (${each})`).join(", ");
  cell.href = `/hosts/${name}`;
  cell.className = letter ? `cell closed tone-${states[letter][1]}` : "cell";
  cell.style.setProperty("--heat", `${heat}%`);
  cell.title = [`${name}: ${amount}`, words].filter(Boolean).join(", ");
  cell.dataset.letter = named ? "" : (letter ?? "");
  cell.ariaLabel = named ? null : cell.title;
  cell.replaceChildren(...(named ? [line("strong", name), line("span", words || amount)] : []));
}

function drawMap() {
  const map = document.getElementById("map");
  if (!map) return;
  const hosts = JSON.parse(map.dataset.cells);
  const look = { measure: map.dataset.measure, states: JSON.parse(map.dataset.states), named: map.matches(".named") };
  const cells = [...map.children];
  for (const cell of cells.splice(hosts.length)) cell.remove();
  hosts.forEach((host, index) => {
    const cell = cells[index] ?? map.appendChild(Object.assign(document.createElement("a"), { tabIndex: -1 }));
    const summary = `${host} ${look.named}`;
    if (drawn.get(cell) !== summary) draw(cell, host, look);
    drawn.set(cell, summary);
  });
  if (!map.querySelector("[tabindex='0']")) map.firstChild.tabIndex = 0;
}

// The map is one stop for the tab key.
document.addEventListener("keydown", (event) => {
  const cell = event.target.closest("#map .cell");
  if (!cell || !(event.key in STEPS) || event.altKey) return;
  event.preventDefault();
  const cells = [...cell.parentElement.children];
  const row = getComputedStyle(cell.parentElement).gridTemplateColumns.split(" ").length;
  const next = cells[cells.indexOf(cell) + STEPS[event.key](row)] ?? cell;
  cell.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
});

for (const name of ["pointerover", "focusin"]) {
  document.addEventListener(name, ({ target }) => {
    if (target.matches?.("#map .cell")) document.getElementById("map-caption").textContent = target.title;
  });
}

document.addEventListener("gridweb:shown", drawMap);
drawMap();

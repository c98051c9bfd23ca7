// Draws each [data-chart] with uPlot, and again when its data, its width or the theme changes.

import * as amounts from "./amounts.js";

const HEIGHT = 160;
const LEAST_SECONDS = 10;
const STEPS = {
  count: Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat(),
  bytes: Array.from({ length: 50 }, (_, power) => 2 ** power),
};
const drawn = new Map();
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function tick(seconds, step) {
  const clock = { hour: "2-digit", minute: "2-digit", second: step < 60 ? "2-digit" : undefined, hourCycle: "h23" };
  return new Date(seconds * 1000).toLocaleString(undefined, step < 86400 ? clock : { month: "short", day: "numeric" });
}

function options(element, { series, unit }) {
  const show = amounts[unit];
  const axis = { stroke: () => colour("quiet"), font: "11px system-ui, sans-serif", ticks: { show: false } };
  const lines = series.map(({ label, tone, is_limit }) => ({
    label,
    stroke: () => colour(tone),
    width: is_limit ? 1 : 2,
    ...(is_limit ? { dash: [5, 4] } : { fill: () => `${colour(tone)}22` }),
    points: { show: (plot) => plot.data[0].length < 2 },
    value: (plot, value, index) => show(value ?? plot.data[index].at(-1)),
  }));
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [10, 28, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - LEAST_SECONDS), last] },
      y: { range: (_, least, most) => [0, Math.max(most, 1) * 1.08] },
    },
    axes: [
      { ...axis, size: 26, space: 80, grid: { show: false }, values: (_, at, __, ___, step) => at.map((one) => tick(one, step)) },
      { ...axis, size: unit === "bytes" ? 62 : 48, incrs: STEPS[unit], grid: { stroke: () => colour("line"), width: 1 }, values: (_, at) => at.map(show) },
    ],
    series: [{ label: "At", value: (plot, at) => tick(at ?? plot.data[0].at(-1), 1) }, ...lines],
  };
}

const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) drawn.get(target)?.plot.setSize({ width: target.clientWidth, height: HEIGHT });
});

function draw() {
  for (const [element, { plot }] of drawn) {
    if (element.isConnected) continue;
    plot.destroy();
    drawn.delete(element);
    resizing.unobserve(element);
  }
  for (const element of document.querySelectorAll("[data-chart]")) {
    const text = element.dataset.chart;
    if (drawn.get(element)?.text === text) continue;
    const chart = JSON.parse(text);
    const data = [chart.times, ...chart.series.map((series) => series.values)];
    const plot = drawn.get(element)?.plot ?? new uPlot(options(element, chart), data, element);
    plot.setData(data);
    drawn.set(element, { plot, text });
    resizing.observe(element);
  }
}

document.addEventListener("gridweb:shown", draw);
document.addEventListener("gridweb:theme", () => drawn.forEach(({ plot }) => plot.redraw(false, true)));

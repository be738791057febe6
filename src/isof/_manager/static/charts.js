// Rates over the last minute.

import { html, svg } from "./dom.js";
import { byteRate, eventRate } from "./format.js";
import { HISTORY_S, LONGEST_GAP_S, latest } from "./traffic.js";

const [WIDTH, HEIGHT] = [240, 40];

function peak(history, counters) {
  return Math.max(0, ...history.flatMap(({ rates }) => counters.map((name) => rates?.[name] ?? 0)));
}

// The line breaks wherever the rate isn't known.
function line(history, counter, top) {
  const now = history.at(-1)?.at;
  const steps = history.map(({ at, rates }, index) => {
    if (!rates) return "";
    const before = history[index - 1];
    const x = WIDTH * (1 - (now - at) / HISTORY_S);
    const y = HEIGHT - 2 - ((HEIGHT - 4) * rates[counter]) / top;
    const isJoined = before?.rates && at - before.at <= LONGEST_GAP_S;
    return `${isJoined ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`;
  });
  return svg("path", { class: counter, d: steps.join("") });
}

export function chart(history, counters = ["bytes_in", "bytes_out"]) {
  const top = peak(history, counters) || 1;
  const frame = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };
  const lines = counters.map((counter) => line(history, counter, top));
  return svg("svg", { class: "chart", "aria-hidden": "true", ...frame }, lines);
}

function tile(title, history, captions, format) {
  const counters = Object.keys(captions);
  const figures = counters.map((counter) => {
    const rate = html("strong", { "data-rate": counter }, format(latest(history)?.[counter]));
    return html("div", {}, rate, html("span", { class: `key ${counter}` }, captions[counter]));
  });
  const scale = `last ${HISTORY_S} s, peak ${format(peak(history, counters))}`;
  return html(
    "div",
    { class: "card" },
    html("div", { class: "row" }, html("h2", {}, title), html("small", { class: "quiet" }, scale)),
    html("div", { class: "figures" }, figures),
    chart(history, counters),
  );
}

export function trafficTiles(history) {
  return [
    tile("Network throughput", history, { bytes_in: "in", bytes_out: "out" }, byteRate),
    tile("Retransmits", history, { retransmits: "packets" }, eventRate),
  ];
}

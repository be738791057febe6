// Each state has a sign of its own, so that none is told by colour alone.

import { html } from "./dom.js";

// The most pressing first.
const SIGNS = {
  offline: "✕",
  quarantined: "▲",
  found: "?",
  leased: "●",
  preparing: "◐",
  scrubbing: "◆",
  drained: "▽",
  free: "○",
  online: "✓",
};
const RANKED = Object.keys(SIGNS);

export const sign = (state) => SIGNS[state] ?? "·";

export function mostPressing(node) {
  return RANKED.find((state) => state === node.state || node.slots.includes(state));
}

export const isTroubled = (node) => ["offline", "quarantined"].includes(mostPressing(node));

export function tally(states) {
  const counts = RANKED.map((state) => [state, states.filter((each) => each === state).length]);
  return counts.filter(([, n]) => n);
}

export function badge(state, text = state) {
  const mark = html("span", { "aria-hidden": "true" }, sign(state), " ");
  return html("span", { class: `badge ${state}` }, mark, text);
}

export const badges = (states) => tally(states).map(([state, n]) => badge(state, `${n} ${state}`));
export const legend = () => RANKED.slice(0, -1).reverse().map((state) => badge(state));

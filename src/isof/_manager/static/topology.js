// Draws the nodes and their links.

import { byId, html, show, svg } from "./dom.js";
import { byteRate, count, shortened } from "./format.js";
import { SMALLEST_SCALE, layOut } from "./layout.js";
import { legend, mostPressing, sign, tally } from "./states.js";
import { latest } from "./traffic.js";

const MOST_SLOT_SIGNS = 6;

let cached = {};

export function showTopology({ nodes, links }, traffic, matching) {
  show("topology-note", links ? count(links.length, "link") : "All nodes are neighbours");
  show("legend", legend());
  if (!nodes.length) {
    const hint = "No nodes yet. Add one with isof node --join or isof box --join.";
    show("topology", html("p", { class: "empty" }, hint));
    return;
  }
  // In steps, so that dragging the window's edge doesn't lay a large pool out for every pixel.
  const pageWidth = Math.floor(byId("topology").clientWidth / 32) * 32;
  const key = JSON.stringify([nodes.map((n) => [n.node, n.subnet, n.box]), links, pageWidth]);
  if (key !== cached.key) cached = { key, layout: layOut(nodes, links, pageWidth) };
  const { tile, panels, places, width, height } = cached.layout;

  const scale = Math.max(SMALLEST_SCALE, Math.min(1, pageWidth / (width + 2)));
  const frame = {
    viewBox: `-1 -1 ${width + 2} ${height + 2}`,
    width: Math.floor((width + 2) * scale),
    height: Math.floor((height + 2) * scale),
    role: "img",
    "aria-label": `${count(nodes.length, "node")}, which the table of nodes also lists`,
  };
  const offline = new Set(nodes.filter((n) => n.state === "offline").map((n) => n.node));
  const drawLink = (ends) => {
    const [from, to] = ends.map((id) => places.get(id));
    const kind = ends.some((id) => offline.has(id)) ? "link down" : "link";
    return svg("line", { class: kind, x1: from.x, y1: from.y, x2: to.x, y2: to.y });
  };
  const drawNode = (node) => {
    const { x, y } = places.get(node.node);
    const kind = `node ${mostPressing(node)}${matching.has(node) ? "" : " dimmed"}`;
    const box = { x: -tile.width / 2, y: -tile.height / 2, width: tile.width, height: tile.height };
    return svg(
      "g",
      { class: kind, "data-node": node.node, transform: `translate(${x} ${y})` },
      svg("title", {}, tooltip(node)),
      svg("rect", { ...box, rx: tile.height / 6 }),
      tile.isNamed
        ? captions(node, latest(traffic.of(node.node)))
        : svg("text", { y: 4 }, sign(mostPressing(node))),
    );
  };
  const parts = [panels.map(drawPanel), (links ?? []).map(drawLink), nodes.map(drawNode)];
  show("topology", svg("svg", frame, parts));
}

function drawPanel({ title, titleLetters, x, y, width, height }) {
  return svg(
    "g",
    { class: "panel" },
    svg("rect", { x, y, width, height, rx: 8 }),
    svg("text", { x: x + 12, y: y + 21 }, shortened(title, titleLetters)),
  );
}

function tooltip(node) {
  const slots = tally(node.slots).map(([state, n]) => `${n} ${state}`);
  return `${node.name}: ${[node.state, ...slots].join(", ")}`;
}

function captions(node, rates) {
  const flow = rates ? rates.bytes_in + rates.bytes_out : 0;
  const state = mostPressing(node);
  let status = `${sign(state)} ${state === "leased" && flow ? byteRate(flow) : state}`;
  if (node.state === "online" && node.slots.length > 1 && node.slots.length <= MOST_SLOT_SIGNS) {
    status = node.slots.map(sign).join(" ");
  }
  return [
    svg("text", { class: "name", y: -4 }, shortened(node.name, 11)),
    svg("text", { y: 13 }, status),
  ];
}

// Where each node is drawn: in a panel for each set of linked nodes, and each subnet and box.

import { embed, extent } from "./embedding.js";
import { count, inOrder } from "./format.js";
import { isLongLine, wound } from "./winding.js";

// Below this the drawing scrolls, so that its names stay readable.
export const SMALLEST_SCALE = 0.7;
const MOST_NAMED_NODES = 64;
const NAMED = { isNamed: true, width: 96, height: 44, gap: 8, link: { x: 150, y: 92 } };
const SMALL = { isNamed: false, width: 16, height: 16, gap: 3, link: { x: 28, y: 28 } };
const [PADDING, TITLE_HEIGHT, LETTER_WIDTH] = [12, 22, 7];

// Gives { tile, panels, places, width, height }. `places` has each node's centre by its id.
export function layOut(nodes, links, pageWidth) {
  const tile = nodes.length <= MOST_NAMED_NODES ? NAMED : SMALL;
  const neighbours = new Map(nodes.map((node) => [node.node, []]));
  for (const [one, other] of links ?? []) {
    neighbours.get(one).push(other);
    neighbours.get(other).push(one);
  }
  const groups = new Map();
  for (const node of nodes.filter((each) => !neighbours.get(each.node).length)) {
    const title = groupTitle(node, links !== null);
    if (!groups.has(title)) groups.set(title, []);
    groups.get(title).push(node.node);
  }
  const panels = [
    ...linkedSets(neighbours).map((ids) => graphPanel(ids, neighbours, tile, pageWidth)),
    ...[...groups.keys()]
      .sort(inOrder)
      .map((title) => gridPanel(title, groups.get(title), tile, pageWidth)),
  ];
  return { tile, ...shelved(panels, pageWidth) };
}

function groupTitle(node, hasTopology) {
  if (node.state === "found") return "Found, not enrolled";
  return [hasTopology && "No links", node.subnet, node.box].filter(Boolean).join(" · ");
}

function linkedSets(neighbours) {
  const sets = [];
  for (const [first, linked] of neighbours) {
    if (!linked.length || sets.some((set) => set.has(first))) continue;
    const set = new Set([first]);
    for (const id of set) for (const next of neighbours.get(id)) set.add(next);
    sets.push(set);
  }
  return sets.map((set) => [...set]);
}

function graphPanel(ids, neighbours, tile, pageWidth) {
  const indexes = new Map(ids.map((id, index) => [id, index]));
  const graph = ids.map((id) => neighbours.get(id).map((next) => indexes.get(next)));
  const clearance = {
    x: (tile.width + tile.gap) / tile.link.x,
    y: (tile.height + tile.gap) / tile.link.y,
  };
  const margins = tile.width + 2 * PADDING + 4;
  const fitting = (pageWidth / SMALLEST_SCALE - margins) / tile.link.x;
  // On a narrow screen, scrolling is better than crowding.
  const room = Math.max(fitting, Math.sqrt(ids.length));
  const points = isLongLine(graph) ? wound(graph) : embed(graph, clearance, room);
  const scaled = points.map(({ x, y }) => ({ x: x * tile.link.x, y: y * tile.link.y }));
  return panel(count(ids.length, "linked node"), ids, scaled, tile);
}

function gridPanel(title, ids, tile, pageWidth) {
  const [across, down] = [tile.width + tile.gap, tile.height + tile.gap];
  const fitting = Math.max(1, Math.floor((pageWidth - 2 * PADDING) / across));
  const columns = ids.length <= 32 ? Math.min(8, fitting) : fitting;
  const points = ids.map((_, i) => ({
    x: (i % columns) * across,
    y: Math.floor(i / columns) * down,
  }));
  return panel(title, ids, points, tile);
}

function panel(title, ids, points, tile) {
  const [xs, ys] = [extent(points, "x"), extent(points, "y")];
  const titleWidth = Math.min(title.length, 40) * LETTER_WIDTH;
  const inner = Math.max(xs.length + tile.width, titleWidth);
  return {
    title,
    titleLetters: Math.floor(inner / LETTER_WIDTH),
    width: inner + 2 * PADDING,
    height: ys.length + tile.height + 2 * PADDING + TITLE_HEIGHT,
    members: points.map(({ x, y }, i) => ({
      id: ids[i],
      x: x - xs.from + PADDING + tile.width / 2,
      y: y - ys.from + PADDING + TITLE_HEIGHT + tile.height / 2,
    })),
  };
}

function shelved(panels, pageWidth) {
  const places = new Map();
  let [x, y, width, height] = [0, 0, 0, 0];
  for (const each of panels) {
    if (x && x + each.width > pageWidth) [x, y] = [0, height + PADDING];
    Object.assign(each, { x, y });
    for (const member of each.members) places.set(member.id, { x: x + member.x, y: y + member.y });
    width = Math.max(width, x + each.width);
    height = Math.max(height, y + each.height);
    x += each.width + PADDING;
  }
  return { panels, places, width, height };
}

// Shows the latest overview, as the user has filtered and paged it.

import { trafficTiles } from "./charts.js";
import { showDetails } from "./details.js";
import { byId, html, show } from "./dom.js";
import { inOrder } from "./format.js";
import { badges, isTroubled } from "./states.js";
import { leaseTable, nodeTable, queueTable } from "./tables.js";
import { showTopology } from "./topology.js";
import { Traffic } from "./traffic.js";

const NODES_PER_PAGE = 50;

let overview = null;
let traffic = new Traffic();
let page = 0;
let inspected = null;

export function showPool(latest) {
  overview = latest;
  overview.nodes.sort((one, other) => inOrder(one.name, other.name));
  traffic.record(overview.nodes, performance.now() / 1000);
  byId("pool").hidden = false;
  draw();
}

export function clearPool() {
  [overview, traffic, page] = [null, new Traffic(), 0];
  byId("pool").hidden = true;
  byId("inspector").close();
  byId("filter").value = "";
  for (const element of document.querySelectorAll("[data-live]")) element.replaceChildren();
}

function draw() {
  if (!overview) return;
  const { nodes, leases, queue, now } = overview;
  const matching = filtered(overview, byId("filter").value);
  show(
    "summary",
    countTile("Nodes", nodes.map((node) => node.state), "online"),
    countTile("Slots", nodes.flatMap((node) => node.slots), "free"),
    trafficTiles(traffic.total),
  );
  showTopology(overview, traffic, new Set(matching));
  show("queue", queueTable(queue));
  show("leases", leaseTable(leases, now));
  showPageOf(matching.sort((one, other) => isTroubled(other) - isTroubled(one)));
  if (byId("inspector").open) showDetails(inspected, overview, traffic);
}

function countTile(title, states, good) {
  const figure = html("strong", {}, states.filter((state) => state === good).length);
  return html(
    "div",
    { class: "card" },
    html("h2", {}, title),
    html("p", { class: "figures" }, figure, html("span", {}, `of ${states.length} ${good}`)),
    html("p", {}, badges(states.filter((state) => state !== good))),
  );
}

function filtered({ nodes, leases }, query) {
  const words = query.toLowerCase().match(/\S+/g);
  if (!words) return [...nodes];
  return nodes.filter((node) => {
    const facts = [
      [node.node, node.name, node.address, node.state, node.kind, node.subnet, node.box],
      node.slots,
      node.is_drained ? "drained" : "",
      Object.entries(node.labels).map((label) => label.join("=")),
      leases.filter((lease) => lease.node === node.node).map((lease) => lease.user),
    ];
    const text = facts.flat().join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

function showPageOf(nodes) {
  const pages = Math.ceil(nodes.length / NODES_PER_PAGE);
  page = Math.max(0, Math.min(page, pages - 1));
  const first = page * NODES_PER_PAGE;
  const shown = nodes.slice(first, first + NODES_PER_PAGE);
  show("nodes", nodeTable(shown, traffic));
  show("page", pages > 1 && `${first + 1}–${first + shown.length} of ${nodes.length}`);
  byId("previous").hidden = byId("next").hidden = pages < 2;
}

function turnTo(wanted) {
  page = wanted;
  draw();
}

byId("filter").addEventListener("input", () => turnTo(0));
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
byId("close").addEventListener("click", () => byId("inspector").close());
window.addEventListener("resize", draw);
document.addEventListener("click", ({ target }) => {
  const chosen = target.closest("[data-node]");
  if (!chosen) return;
  inspected = chosen.dataset.node;
  if (!byId("inspector").open) byId("inspector").showModal();
  draw();
});

// The tables of nodes, leases and waiting requests.

import { chart } from "./charts.js";
import { html } from "./dom.js";
import { UNKNOWN, byteRate, duration, eventRate, latency } from "./format.js";
import { badge, badges } from "./states.js";
import { latest } from "./traffic.js";

const MOST_ROWS = 500;

// A column is [title, the cell's content for a row, its class].
function table(columns, rows, whenEmpty) {
  if (!rows.length) return html("p", { class: "empty" }, whenEmpty);
  const titles = columns.map(([title, , kind = ""]) =>
    html("th", { scope: "col", class: kind }, title),
  );
  const cells = (row) => columns.map(([, of, kind = ""]) => html("td", { class: kind }, of(row)));
  const body = rows.slice(0, MOST_ROWS).map((row) => html("tr", {}, cells(row)));
  const hidden = rows.length - MOST_ROWS;
  return [
    html("table", {}, html("thead", {}, html("tr", {}, titles)), html("tbody", {}, body)),
    hidden > 0 && html("p", { class: "empty" }, `And ${hidden} more.`),
  ];
}

export function nodeButton({ node, name }) {
  return html("button", { type: "button", class: "plain", "data-node": node }, name);
}

export function health(node) {
  const remark = node.state === "found" ? "Its key is not enrolled." : node.problem;
  return [
    badge(node.state),
    node.is_drained && badge("drained"),
    remark && html("small", { class: "remark" }, remark),
  ];
}

export function nodeTable(nodes, traffic) {
  const rates = (node) => latest(traffic.of(node.node));
  const columns = [
    ["Node", nodeButton],
    ["Health", health],
    ["Kind", (node) => node.kind],
    ["Subnet · box", (node) => [node.subnet, node.box].filter(Boolean).join(" · ") || UNKNOWN],
    ["Slots", (node) => badges(node.slots)],
    ["Round trip", (node) => latency(node.state === "online" ? node.round_trip_s : null), "number"],
    ["In", (node) => byteRate(rates(node)?.bytes_in), "number"],
    ["Out", (node) => byteRate(rates(node)?.bytes_out), "number"],
    ["Retransmits", (node) => eventRate(rates(node)?.retransmits), "number"],
    ["Throughput", (node) => chart(traffic.of(node.node))],
  ];
  return table(columns, nodes, "No nodes to show.");
}

export function leaseTable(leases, now) {
  const ending = ({ ends_at }) => (ends_at ? `in ${duration(ends_at - now)}` : "with program");
  const columns = [
    ["User", (lease) => [lease.user, html("small", { class: "remark" }, lease.id)]],
    ["Node", nodeButton],
    ["Slot", (lease) => lease.slot, "number"],
    ["Age", (lease) => duration(now - lease.began_at), "number"],
    ["Ends", ending, "number"],
  ];
  return table(columns, leases, "Nothing is leased.");
}

export function queueTable(queue) {
  const columns = [
    ["User", (request) => request.user],
    ["Wants", (request) => request.wish],
    ["Waited", (request) => duration(request.waited_s), "number"],
  ];
  return table(columns, queue, "Nobody is waiting.");
}

// All that is known about one node.

import { trafficTiles } from "./charts.js";
import { html, show } from "./dom.js";
import { duration, size } from "./format.js";
import { badges } from "./states.js";
import { health, leaseTable, nodeButton } from "./tables.js";

export function showDetails(id, { nodes, links, leases, now }, traffic) {
  const node = nodes.find((each) => each.node === id);
  if (!node) {
    show("details", html("p", { class: "empty" }, "This node has left the pool."));
    return;
  }
  const linked = new Set(links?.filter((ends) => ends.includes(id)).flat());
  const neighbours = nodes.filter((each) => each !== node && linked.has(each.node));
  const labels = Object.entries(node.labels).map(([key, value]) => `${key}=${value}`);
  const facts = {
    "Health": health(node),
    "Last seen": node.seen_at && `${duration(now - node.seen_at)} ago`,
    "Id": node.node,
    "Virtual id": node.virtual_id,
    "Address": node.address,
    "Kind": node.kind,
    "Subnet": node.subnet,
    "Box": node.box,
    "Labels": labels.map((label) => html("span", { class: "badge" }, label)),
    "Slots": badges(node.slots),
    "Memory per slot": size(node.memory_bytes),
    "Linked to": neighbours.map(nodeButton),
    "Key": node.is_rotating_key ? "A new one is on its way to the node." : null,
    "Power command": node.has_power_command ? "set" : null,
  };
  const entries = Object.entries(facts)
    .filter(([, value]) => value !== null && value.length !== 0)
    .map(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]);
  show("node-name", node.name);
  show(
    "details",
    html("dl", {}, entries),
    html("div", { class: "tiles" }, trafficTiles(traffic.of(id))),
    leaseTable(leases.filter((lease) => lease.node === id), now),
  );
}

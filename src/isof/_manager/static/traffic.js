// Turns the nodes' counters into rates, and keeps their recent history.

export const HISTORY_S = 60;
export const LONGEST_GAP_S = 10;
const COUNTERS = ["bytes_in", "bytes_out", "retransmits"];
// One reading's `seen_at` wobbles between answers, and a short span makes a noisy rate.
const SHORTEST_SPAN_S = 0.5;
const STALE_AFTER_S = 3;

export class Traffic {
  // A history is a list of { at, rates }, where rates is null if they aren't known.
  total = [];
  #tracks = new Map();

  of(id) {
    return this.#tracks.get(id)?.history ?? [];
  }

  // `at` is this page's clock in seconds. It places points, and never enters a rate.
  record(nodes, at) {
    const tracks = nodes.map((node) => [node.node, advance(this.#tracks.get(node.node), node, at)]);
    this.#tracks = new Map(tracks);
    const known = tracks.map(([, track]) => track.rates).filter(Boolean);
    const sums = perCounter((name) => known.reduce((sum, rates) => sum + rates[name], 0));
    this.total = extended(this.total, at, known.length ? sums : null);
  }
}

export const latest = (history) => history.at(-1)?.rates;

function advance({ base, baseAt, rates = null, history = [] } = {}, node, at) {
  const span = base ? node.seen_at - base.seen_at : Infinity;
  if (node.state !== "online" || node.seen_at === null) {
    base = rates = null;
  } else if (Math.abs(span) >= SHORTEST_SPAN_S) {
    // Counters that fell belong to a node that has restarted.
    const follows = span > 0 && span <= LONGEST_GAP_S && COUNTERS.every((n) => node[n] >= base[n]);
    rates = follows ? perCounter((name) => (node[name] - base[name]) / span) : null;
    [base, baseAt] = [node, at];
  } else if (at - baseAt > STALE_AFTER_S) {
    rates = null;
  }
  return { base, baseAt, rates, history: extended(history, at, rates) };
}

function perCounter(valueOf) {
  return Object.fromEntries(COUNTERS.map((name) => [name, valueOf(name)]));
}

function extended(history, at, rates) {
  return [...history.filter((point) => at - point.at <= HISTORY_S), { at, rates }];
}

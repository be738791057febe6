// Places a connected graph's nodes in the plane so that distances resemble hop counts.
// Nothing is random: one topology always gives one picture.

const PAIR_VISITS = 2e7; // Bounds the work for a large graph.
const MOST_ROUNDS = 300;
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));

// `neighbours[i]` lists the nodes that are linked to node i. A link comes out about 1 long, or
// shorter to fit into `room`, and no two nodes are nearer than `clearance` on both axes.
export function embed(neighbours, clearance, room) {
  const hops = neighbours.map((_, from) => hopsFrom(from, neighbours));
  const points = firstGuess(hops);
  const rounds = Math.min(MOST_ROUNDS, Math.ceil(PAIR_VISITS / points.length ** 2));
  for (let round = 0; round < rounds; round++) relax(points, hops);
  const level = levelled(points, neighbours);
  const scale = Math.min(1, room / extent(level, "x").length);
  return separated(level.map(({ x, y }) => ({ x: x * scale, y: y * scale })), clearance);
}

function hopsFrom(from, neighbours) {
  const hops = new Int16Array(neighbours.length).fill(-1);
  hops[from] = 0;
  const reached = [from];
  for (const node of reached) {
    for (const next of neighbours[node]) {
      if (hops[next] >= 0) continue;
      hops[next] = hops[node] + 1;
      reached.push(next);
    }
  }
  return hops;
}

// Two pairs of far-apart nodes serve as the ends of the axes.
function firstGuess(hops) {
  const best = (score) => hops.reduce((top, _, i) => (score(i) > score(top) ? i : top), 0);
  const west = hops[best((i) => hops[0][i])];
  const east = hops[best((i) => west[i])];
  const midway = (i) => Math.min(west[i], east[i]);
  const centre = hops[best(midway)];
  const north = hops[best((i) => 2 * midway(i) + centre[i])];
  const south = hops[best((i) => 2 * midway(i) + north[i])];
  // The nudge parts nodes that these four can't tell apart.
  return hops.map((_, i) => ({
    x: (east[i] - west[i]) / 2 + 0.1 * Math.cos(i * GOLDEN_ANGLE),
    y: (south[i] - north[i]) / 2 + 0.1 * Math.sin(i * GOLDEN_ANGLE),
  }));
}

// One round of stress majorization: each node moves to where the others, on average, want it.
function relax(points, hops) {
  points.forEach((point, i) => {
    let [x, y, weights] = [0, 0, 0];
    for (let j = 0; j < points.length; j++) {
      if (i === j) continue;
      const dx = point.x - points[j].x;
      const dy = point.y - points[j].y;
      const stretch = hops[i][j] / (Math.sqrt(dx * dx + dy * dy) || 1);
      const weight = 1 / (hops[i][j] * hops[i][j]);
      x += weight * (points[j].x + stretch * dx);
      y += weight * (points[j].y + stretch * dy);
      weights += weight;
    }
    [point.x, point.y] = [x / weights, y / weights];
  });
}

// Turns the picture so that its links run along the axes where they can, and it lies flat.
function levelled(points, neighbours) {
  const angles = points.flatMap(({ x, y }, i) =>
    neighbours[i].map((j) => Math.atan2(points[j].y - y, points[j].x - x)),
  );
  const sum = (wave) => angles.reduce((total, angle) => total + wave(4 * angle), 0);
  const tilt = Math.atan2(sum(Math.sin), sum(Math.cos)) / 4;
  const [cos, sin] = [Math.cos(tilt), Math.sin(tilt)];
  const turned = points.map(({ x, y }) => ({ x: x * cos + y * sin, y: y * cos - x * sin }));
  const isTall = extent(turned, "y").length > extent(turned, "x").length;
  const flat = isTall ? turned.map(({ x, y }) => ({ x: y, y: x })) : turned;
  // Mirrored, if need be, to read from the top left.
  const [across, down] = ["x", "y"].map((axis) => (flat[0][axis] > flat.at(-1)[axis] ? -1 : 1));
  return flat.map(({ x, y }) => ({ x: across * x, y: down * y }));
}

export function extent(points, axis) {
  const values = points.map((point) => point[axis]);
  const from = Math.min(...values);
  return { from, length: Math.max(...values) - from };
}

// A node whose place is taken gets the first free one on a spiral around it.
function separated(points, clearance) {
  const placed = [];
  const isTaken = ({ x, y }) =>
    placed.some((p) => Math.abs(p.x - x) < clearance.x && Math.abs(p.y - y) < clearance.y);
  for (const point of points) {
    let place = point;
    for (let step = 1; isTaken(place); step++) {
      const radius = 0.3 * Math.sqrt(step);
      place = {
        x: point.x + radius * clearance.x * Math.cos(step * GOLDEN_ANGLE),
        y: point.y + radius * clearance.y * Math.sin(step * GOLDEN_ANGLE),
      };
    }
    placed.push(place);
  }
  return placed;
}

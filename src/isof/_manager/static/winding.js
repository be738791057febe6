// Winds a long chain or ring into rows. Stretched out, it would fill many screens with nothing.

const MOST_UNWOUND_NODES = 12;

// `neighbours[i]` lists the nodes that are linked to node i, in a connected graph.
export function isLongLine(neighbours) {
  return neighbours.length > MOST_UNWOUND_NODES && neighbours.every((each) => each.length <= 2);
}

// Each node's place, with links at least 1 long.
export function wound(neighbours) {
  const end = neighbours.findIndex((each) => each.length === 1);
  const walk = new Set([Math.max(end, 0)]);
  for (const node of walk) walk.add(neighbours[node].find((next) => !walk.has(next)) ?? node);

  // After an even number of rows, a ring returns to its start up a column on the left.
  const rows = 2 * Math.ceil(Math.sqrt(walk.size) / 2);
  const inRows = end < 0 ? walk.size - rows : walk.size;
  const width = Math.ceil(inRows / rows) - 1;
  const places = [];
  for (let y = 0; y < rows; y++) {
    const length = Math.floor((inRows + y) / rows);
    for (let at = 0; at < length; at++) {
      const along = (width * at) / (length - 1);
      places.push({ x: y % 2 ? width - along : along, y });
    }
  }
  for (let y = rows - 1; places.length < walk.size; y--) places.push({ x: -1, y });

  const points = [];
  [...walk].forEach((node, at) => (points[node] = places[at]));
  return points;
}

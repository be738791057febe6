// Numbers and names as people read them.

export const UNKNOWN = "–";

function scaled(value, step, units) {
  if (value == null) return UNKNOWN;
  let at = 0;
  for (; value >= step - 0.5 && at < units.length - 1; at++) value /= step;
  return `${Number(value.toFixed(value < 100 ? 1 : 0))}${units[at]}`;
}

export const size = (bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
export const byteRate = (perS) => scaled(perS, 1000, [" B/s", " kB/s", " MB/s", " GB/s", " TB/s"]);
export const eventRate = (perS) => scaled(perS, 1000, ["/s", "k/s", "M/s"]);
export const latency = (s) => scaled(s == null ? null : s * 1e6, 1000, [" µs", " ms", " s"]);

export function duration(seconds) {
  const s = Math.max(0, Math.round(seconds));
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor((s % 86400) / 3600)} h`;
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

// Cut in the middle, because the names in a box differ at their ends.
export function shortened(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const half = Math.floor((most - 1) / 2);
  return [...letters.slice(0, half), "…", ...letters.slice(-half)].join("");
}

export const inOrder = new Intl.Collator("en", { numeric: true }).compare;

// The token, and the one call that is made with it.

const KEY = "isof-token";
const TOKEN = /^[0-9A-Za-z_-]{16,128}$/;
const MAX_FILE_BYTES = 65536;
const TIMEOUT_MS = 8000;

// Trying again with the same token won't help.
export class Refused extends Error {}

export const hasToken = () => sessionStorage.getItem(KEY) !== null;
export const forgetToken = () => sessionStorage.removeItem(KEY);

export function keepToken(text) {
  if (!TOKEN.test(text.trim())) {
    throw new Refused('That is not a token. Paste the value of "token" in your access file.');
  }
  sessionStorage.setItem(KEY, text.trim());
}

export async function keepTokenOf(file) {
  const access = await file.slice(0, MAX_FILE_BYTES).text().then(JSON.parse).catch(() => null);
  if (access?.format !== "isof-access" || !TOKEN.test(access.token ?? "")) {
    throw new Refused(`${file.name} is not an ISOF access file. Ask the pool's admin for one.`);
  }
  keepToken(access.token);
}

export async function fetchOverview(signal) {
  const response = await fetch("v1/overview", {
    headers: { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` },
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
  }).catch(() => {
    throw new Error("The manager is unreachable.");
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok || !answer) {
    const reason = answer?.message ?? `it gave no whole answer (HTTP ${response.status})`;
    const Kind = [401, 403].includes(response.status) ? Refused : Error;
    throw new Kind(`The manager did not show the pool: ${reason}.`);
  }
  // Leases' times are on the manager's clock, which this computer's may not match.
  const now = (Date.parse(response.headers.get("Date")) || Date.now()) / 1000;
  return { ...answer, now };
}

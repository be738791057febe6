// Signs in and out, and polls the manager in between.

import { byId, show } from "./dom.js";
import * as session from "./session.js";
import { badge } from "./states.js";
import { clearPool, showPool } from "./view.js";

const POLL_MS = 1000;

let polling = new AbortController();

function report(connection, notice) {
  show("connection", connection);
  show("notice", notice);
  document.body.classList.toggle("stale", Boolean(notice));
}

async function poll(signal) {
  let shownAt = null;
  while (!signal.aborted) {
    try {
      // A hidden tab spares the manager, once it has something to show.
      if (!document.hidden || !shownAt) {
        const overview = await session.fetchOverview(signal);
        if (signal.aborted) return;
        showPool(overview);
        shownAt = new Date();
        report(badge("online", "Live"));
      }
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof session.Refused) return signOut(error.message);
      const age = shownAt ? ` This is the pool as of ${shownAt.toLocaleTimeString()}.` : "";
      report(badge("offline", "Not live"), `${error.message}${age} Trying again…`);
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

function showForm(isShown) {
  byId("sign-in").reset();
  byId("sign-in").hidden = !isShown;
  byId("sign-out").hidden = isShown;
}

function watch() {
  polling.abort();
  polling = new AbortController();
  showForm(false);
  report("Connecting…");
  poll(polling.signal);
}

function signOut(reason) {
  polling.abort();
  session.forgetToken();
  clearPool();
  showForm(true);
  report(null, reason);
  byId("access-file").focus();
}

async function signIn(keep, source) {
  try {
    await keep(source);
    watch();
  } catch (error) {
    signOut(error.message);
  }
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(session.keepToken, byId("token").value);
});
byId("access-file").addEventListener("change", ({ target }) => {
  if (target.files.length) signIn(session.keepTokenOf, target.files[0]);
});
byId("sign-out").addEventListener("click", () => signOut());

if (session.hasToken()) watch();
else signOut();

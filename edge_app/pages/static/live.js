// Asks for one snapshot at a time, so a slow link lowers the rate and never builds a queue.

const PERIOD_MS = document.querySelector("#frame") ? 125 : 1000;
const TIMEOUT_MS = 3000;
const { wanted, state } = document.currentScript.dataset;
const shown = {};
let gallery = "";

async function refresh() {
  const query = new URLSearchParams({ wanted, gallery });
  const patience = new AbortController();
  setTimeout(() => patience.abort(), TIMEOUT_MS);
  const response = await fetch(`/live?${query}`, { signal: patience.signal });
  if (response.status === 401) return location.assign("/");
  const live = await response.json();
  if (state && live.state !== state && !("leaving" in document.body.dataset)) {
    document.body.dataset.leaving = "";
    return location.assign("/");
  }
  gallery = live.gallery;
  for (const [id, content] of Object.entries(live.parts)) {
    const part = document.getElementById(id);
    if (!part || shown[id] === content) continue;
    shown[id] = content;
    part[part.tagName === "IMG" ? "src" : "innerHTML"] = content;
  }
}

(async () => {
  const offline = document.querySelector("#offline");
  for (;;) {
    const pause = new Promise((resume) => setTimeout(resume, PERIOD_MS));
    if (!document.hidden) offline.hidden = await refresh().then(() => true, () => false);
    await pause;
  }
})();

// Shows the way to a finding: an arrow and a distance, and a ring once it is in view.

const find = (selector) => document.querySelector(selector);
let shownState = "lost";

function showState(state) {
  shownState = state;
  for (const text of document.querySelectorAll(".guide [data-state]")) text.hidden = text.dataset.state !== state;
}

function showWay({ state, frame, distance_mm, degrees, at }) {
  if (frame) find("#frame").src = frame;
  // Through the stronger objective nothing is recognised, and the last advice still holds.
  if (shownState !== "taking" && !(shownState === "centred" && state === "lost")) showState(state);
  const isInView = Boolean(at?.every((share) => share > 0 && share < 1));
  find("#goal").hidden = !isInView;
  find("#arrow").hidden = state !== "moving";
  if (!at) return;
  Object.assign(find("#goal").style, { left: `${100 * at[0]}%`, top: `${100 * at[1]}%` });
  find("#arrow").classList.toggle("aside", isInView);
  find("#arrow svg").style.rotate = `${degrees}deg`;
  const digits = distance_mm < 1 ? 2 : 1;
  const style = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  find("#distance").textContent = `${distance_mm.toLocaleString(document.documentElement.lang, style)} mm`;
}

find("#take").onsubmit = () => (showState("taking"), (find("#take button").disabled = true));

(async () => {
  for (;;) {
    const pause = new Promise((resume) => setTimeout(resume, 150));
    if (!document.hidden) {
      const answer = fetch(`${location.pathname}/way`, { signal: AbortSignal.timeout(5000) });
      find("#offline").hidden = await answer.then((response) => response.json()).then((way) => (showWay(way), true), () => false);
    }
    await pause;
  }
})();

// The list of slides, who is reviewing, the keyboard and saving.

const LISTED = 200;
const timesListed = new Map();
for (const { code } of slides) timesListed.set(code.toLowerCase(), (timesListed.get(code.toLowerCase()) ?? 0) + 1);

const origin = (slide) => [slide.site, fill(words.origin, slide), day(slide.started_at)].filter(Boolean).join(" · ");
const hasTwin = (slide) => timesListed.get(slide.code.toLowerCase()) > 1;

function outcomeBadge(slide) {
  const [tone, text] = words.outcomes[slide.outcome];
  return badge(tone, slide.priority ? words.priorities[slide.priority] : text);
}

function listItem(slide) {
  const draft = drafts.of(slide);
  const link = element("a", { href: `#${slide.uuid}` }, element("bdi", {}, slide.code));
  if (hasTwin(slide)) link.append(element("small", {}, origin(slide)));
  if (!blinded) link.append(outcomeBadge(slide));
  if (slide.glass && !draft.on_glass) link.append(badge("info", words.glass));
  if (draft.state) link.append(badge(...words.drafts[draft.state]));
  // Colleagues read mostly what the model flagged, so even their names would tell.
  for (const name of drafts.names.filter((name) => !blinded && !sameName(name, drafts.reviewer))) {
    const { state } = drafts.of(slide, name);
    if (state && state !== "received") link.append(badge(words.drafts[state][0], `${name}: ${words.drafts[state][1]}`));
  }
  const colleagues = slide.reviews.filter(({ stands, reviewer }) => stands && !sameName(reviewer, drafts.reviewer));
  if (!blinded && colleagues.length) link.append(badge("plain", fill(words.reviewedBy, { name: colleagues.map(({ reviewer }) => reviewer).join(", ") })));
  if (!blinded && slide.reviews.some(({ stands, finding }) => stands && finding === NEEDS_GLASS)) link.append(badge(...words.steps.glass));
  if (!blinded && reviewersDiffer(slide)) link.append(badge("warn", words.differ));
  link.setAttribute("aria-current", slide === gallery.slide);
  return element("li", {}, link);
}

function showProgress() {
  const wanted = $("#search").value.trim().normalize().toLowerCase();
  const found = slides.filter((slide) => slide.code.toLowerCase().includes(wanted));
  $("#slides").replaceChildren(...found.slice(0, LISTED).map(listItem));
  $("#more").hidden = found.length <= LISTED;
  const { finding, cells, marks, state } = gallery.slide ? drafts.of(gallery.slide) : BLANK;
  const given = [...Object.values(cells), ...marks.map(({ label }) => label)];
  $("#at-odds").hidden = finding !== NORMAL || !given.some((label) => abnormal.includes(label));
  $("#state").replaceChildren(state ? badge(...words.drafts[state]) : "");
  const states = drafts.toSend().map(({ draft }) => draft.state);
  $("#save").disabled = !states.length;
  $("#unsaved").textContent = states.filter((state) => state !== "saved").length || "";
  $("#lost").hidden = !states.includes("lost");
}

function showNames() {
  const button = (text, name, action) =>
    element("button", { onclick: () => (action(), showNames(), showDraft()) }, fill(text, { name }));
  const others = drafts.names.filter((name) => !sameName(name, drafts.reviewer));
  const buttons = drafts.reviewer
    ? others.filter((name) => drafts.movable(name).length).map((name) => button(words.takeOver, name, () => drafts.takeOver(name)))
    : others.map((name) => button(words.continueAs, name, () => ($("#reviewer").value = drafts.reviewer = name)));
  $("#names").replaceChildren(...buttons);
  if (document.activeElement !== $("#reviewer")) drafts.noteSeen();
  $("#nameless").hidden = Boolean(drafts.reviewer);
}

function showDraft() {
  if (gallery.slide) {
    showReviews(gallery.slide);
    showForm(gallery.slide);
    gallery.mark();
    scanPane.drawMarks();
  }
  showProgress();
}

// An address that names a slide never opens another in its place.
function openSlide() {
  const slide = location.hash ? slides.find(({ uuid }) => `#${uuid}` === location.hash) : slides[0];
  $("#slide").hidden = !slide;
  $("#no-slide").hidden = Boolean(slide);
  if (!slide) return (gallery.slide = null), scanPane.close(), showProgress();
  history.replaceState(null, "", `#${slide.uuid}`);
  gallery.load(slide);
  $("#code").textContent = slide.code;
  $("#facts").textContent = [
    origin(slide),
    words.preparations[slide.preparation],
    ...(blinded ? [] : [`${decimal(slide.squamous_cells)} ${words.cells}`, `${decimal(slide.area_mm2, 1)} mm²`]),
  ].join(" · ");
  $("#woman").replaceChildren(slide.age ? badge("plain", fill(words.age, slide)) : "", slide.hpv ? badge(...words.hpv[slide.hpv]) : "");
  $("#report").href = `${gallery.folder}/report.html`;
  if (!blinded) $("#outcome").replaceChildren(outcomeBadge(slide), slide.reasons.map((reason) => words.reasons[reason] ?? reason).join(" "));
  $("#synthetic").hidden = !slide.synthetic;
  $("#earlier").hidden = !slide.earlier_review;
  $("#glass").hidden = !slide.glass;
  $("#twin").hidden = !hasTwin(slide) || !slides.some((other) => other.device !== slide.device && sameName(other.code, slide.code));
  $("#next").hidden = slide === slides.at(-1);
  showDraft();
  if (drafts.reviewer) document.activeElement.blur();
  scrollTo(0, 0);
}

function turn(by) {
  const slide = slides[slides.indexOf(gallery.slide) + by];
  if (slide) location.hash = slide.uuid;
}

// The page stays on its slide: another one at an empty form would look like a failed save.
async function saveOnDevice() {
  const sent = drafts.toSend();
  drafts.markSent(sent);
  const response = await fetch("/review/", { method: "POST", body: drafts.table(sent) }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!response?.ok || !answer) {
    $("#problem").textContent = answer?.problem ?? "";
    return $("#failed").showModal();
  }
  for (const fresh of answer.slides) Object.assign(slides.find(({ uuid }) => uuid === fresh.uuid) ?? {}, fresh);
  showNames();
  showDraft();
}

function saveToFile() {
  const sent = drafts.toSend();
  const name = `review-${new Date().toISOString().slice(0, 19).replace(/\D/g, "-")}.csv`;
  const href = URL.createObjectURL(new Blob([drafts.table(sent)], { type: "text/csv" }));
  element("a", { href, download: name }).click();
  drafts.markSaved(sent);
  showProgress();
  $("#file-name").textContent = name;
  $("#saved").showModal();
}

function actionFor({ key, code, target }) {
  const move = (by) => () => gallery.select(gallery.place + by);
  const anywhere = {
    n: () => turn(1),
    p: () => turn(-1),
    r: () => (result.querySelector("[name=finding]:checked") ?? result.finding[0]).focus(),
    s: () => (target.closest("#viewer") ? gallery.select(gallery.place) : scanPane.focus()),
  };
  if (target.closest("#result, #viewer, .close-up") || !gallery.cells.length) return anywhere[key.toLowerCase()];
  // By the key's place, so that a French keyboard needs no Shift.
  const digit = /^(?:Digit|Numpad)([0-6])$/.exec(code)?.[1];
  if (digit && !key.startsWith("Arrow")) return () => gallery.judge(labels.at(digit - 1));
  const onCell = target === document.body || target.closest(".tiles");
  return {
    ...anywhere,
    arrowright: move(1),
    arrowleft: move(-1),
    arrowdown: () => gallery.moveLine(1),
    arrowup: () => gallery.moveLine(-1),
    enter: onCell && (() => gallery.judge(gallery.cells[gallery.place].label)),
    delete: () => gallery.undo(),
    backspace: () => gallery.undo(),
    f: () => gallery.enlarge(),
    h: () => viewer.scan && viewer.showRings(!viewer.ringsShown),
  }[key.toLowerCase()];
}

function begin() {
  history.scrollRestoration = "manual";
  $("#reviewer").value = ""; // a browser fills it in again after a reload
  $("#reviewer").oninput = ({ target }) => {
    drafts.reviewer = target.value.trim().replace(/\s+/g, " ");
    showNames();
    showDraft();
  };
  $("#reviewer").onchange = () => drafts.noteSeen();
  $("#who").onsubmit = (event) => (event.preventDefault(), $("#reviewer").blur(), gallery.cells[gallery.place]?.tile.focus());
  $("#search").oninput = showProgress;
  $("#save").onclick = stick ? saveToFile : saveOnDevice;
  $("#show-place").onclick = () => scanPane.focus();
  $("#show-field").onclick = () => gallery.enlarge();
  for (const button of document.querySelectorAll("[data-label]")) {
    button.onclick = () => gallery.judge(button.matches("[aria-pressed=true]") ? undefined : button.dataset.label);
  }
  result.onsubmit = (event) => (event.preventDefault(), turn(1));
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("textarea, select, #reviewer, #search");
    if (!gallery.slide || isTyping || event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
    const action = actionFor(event);
    if (action) event.preventDefault(), action();
  });
  // The device's next page may not list this slide, and its draft would be out of sight.
  if (!stick) addEventListener("beforeunload", (event) => drafts.toSend().length && event.preventDefault());
  addEventListener("hashchange", openSlide);
  addEventListener("storage", showDraft); // the same page in another tab
  showNames();
  openSlide();
  $("#reviewer").focus();
}

begin();

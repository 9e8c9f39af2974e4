// The list of slides, the result form, the keyboard and saving.

const LISTED = 200;
const result = $("#result");

function badge(tone, text) {
  const made = $("#icons").content.querySelector(`.${tone}`).cloneNode(true);
  made.append(text);
  return made;
}

function outcomeBadge(slide) {
  const [tone, text] = words.outcomes[slide.outcome];
  return badge(tone, slide.priority ? words.priorities[slide.priority] : text);
}

function showProgress() {
  const wanted = $("#search").value.trim().normalize().toLowerCase();
  const found = slides.filter((slide) => slide.code.toLowerCase().includes(wanted));
  const items = found.slice(0, LISTED).map((slide) => {
    const draft = drafts.of(slide);
    const state = draft.state ?? (slide.received.length && "received");
    const link = element("a", { href: `#${slide.uuid}` }, element("bdi", {}, slide.code), outcomeBadge(slide));
    if (slide.glass && !draft.on_glass) link.append(badge("info", words.glass));
    if (state) link.append(badge(...words.drafts[state]));
    link.setAttribute("aria-current", slide === gallery.slide);
    return element("li", {}, link);
  });
  $("#slides").replaceChildren(...items);
  $("#more").hidden = found.length <= LISTED;
  const { finding, cells } = gallery.slide ? drafts.of(gallery.slide) : {};
  $("#at-odds").hidden = finding !== labels[0] || !Object.values(cells).some((label) => abnormal.includes(label));
  const waiting = drafts.toSend();
  $("#save").disabled = !waiting.length;
  $("#unsaved").textContent = waiting.filter((slide) => drafts.of(slide).state === "unsaved").length || "";
}

function showDraft() {
  const { finding, on_glass, note } = drafts.of(gallery.slide);
  result.reset();
  result.finding.value = finding;
  result.on_glass.checked = on_glass;
  result.note.value = note;
  result.firstElementChild.disabled = !drafts.reviewer;
  $("#nameless").hidden = Boolean(drafts.reviewer);
  gallery.mark();
  showProgress();
}

function openSlide() {
  const slide = slides.find(({ uuid }) => `#${uuid}` === location.hash) ?? slides[0];
  const day = (time) => new Date(time).toLocaleDateString(document.documentElement.lang, { dateStyle: "medium" });
  gallery.load(slide);
  $("#slide").hidden = false;
  $("#code").textContent = slide.code;
  $("#facts").textContent = [
    slide.site,
    day(slide.started_at),
    words.preparations[slide.preparation],
    `${number(slide.squamous_cells)} ${words.cells}`,
    `${number(slide.area_mm2, 1)} mm²`,
  ].filter(Boolean).join(" · ");
  $("#report").href = gallery.url("report.html");
  $("#outcome").replaceChildren(outcomeBadge(slide), slide.reasons.map((reason) => words.reasons[reason] ?? reason).join(" "));
  $("#synthetic").hidden = !slide.synthetic;
  $("#earlier").hidden = !slide.earlier_review;
  $("#glass").hidden = !slide.glass;
  $("#received").replaceChildren(
    ...slide.received.map(({ reviewer, finding, reviewed_at }) =>
      element("li", {}, `${words.drafts.received[1]} · ${reviewer} · ${words.findings[finding]} · ${day(reviewed_at)}`),
    ),
  );
  $("#next").hidden = slide === slides.at(-1);
  showDraft();
  if (drafts.reviewer) document.activeElement.blur();
  scrollTo(0, 0);
}

function turn(by) {
  const slide = slides[slides.indexOf(gallery.slide) + by];
  if (slide) location.hash = slide.uuid;
}

async function save() {
  if (onDevice) {
    const response = await fetch("/review/", { method: "POST", body: drafts.table() }).catch(() => null);
    return response?.ok ? location.reload() : $("#failed").showModal();
  }
  const name = `review-${new Date().toISOString().slice(0, 19).replace(/\D/g, "-")}.csv`;
  const href = URL.createObjectURL(new Blob([drafts.table()], { type: "text/csv" }));
  element("a", { href, download: name }).click();
  drafts.markSaved();
  showProgress();
  $("#file-name").textContent = name;
  $("#saved").showModal();
}

function actionFor({ key, code, target }) {
  const columns = () => getComputedStyle($("#cells")).gridTemplateColumns.split(" ").length;
  const move = (by) => () => gallery.select(gallery.place + by());
  const anywhere = {
    n: () => turn(1),
    p: () => turn(-1),
    r: () => (result.querySelector(":checked") ?? result.finding[0]).focus(),
  };
  if (target.closest("#result") || !gallery.cells.length) return anywhere[key.toLowerCase()];
  // By the key's place, so that a French keyboard needs no Shift.
  const digit = /^(?:Digit|Numpad)([0-6])$/.exec(code)?.[1];
  if (digit && !key.startsWith("Arrow")) return () => gallery.judge(labels.at(digit - 1));
  const onCell = target === document.body || target.closest("#cells");
  return {
    ...anywhere,
    arrowright: move(() => 1),
    arrowleft: move(() => -1),
    arrowdown: move(columns),
    arrowup: move(() => -columns()),
    enter: onCell && (() => gallery.judge(gallery.cells[gallery.place].label)),
    delete: () => gallery.judge(),
    backspace: () => gallery.judge(),
    f: () => gallery.enlarge(),
  }[key.toLowerCase()];
}

function begin() {
  $("#reviewer").value = drafts.reviewer;
  $("#reviewer").oninput = ({ target }) => {
    storage.set("reviewer", (drafts.reviewer = target.value.trim().replace(/\s+/g, " ")));
    showDraft();
  };
  $("#who").onsubmit = (event) => (event.preventDefault(), gallery.select(gallery.place));
  $("#search").oninput = showProgress;
  $("#save").onclick = save;
  $("#show-field").onclick = () => gallery.enlarge();
  for (const button of document.querySelectorAll("[data-label]")) {
    button.onclick = () => gallery.judge(button.matches("[aria-pressed=true]") ? undefined : button.dataset.label);
  }
  result.oninput = () => {
    const { finding, on_glass, note } = result;
    drafts.change(gallery.slide, { finding: finding.value, on_glass: on_glass.checked, note: note.value });
    showProgress();
  };
  result.onsubmit = (event) => (event.preventDefault(), turn(1));
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("textarea, #reviewer, #search");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
    const action = actionFor(event);
    if (action) event.preventDefault(), action();
  });
  addEventListener("hashchange", openSlide);
  addEventListener("storage", showDraft); // the same page in another tab
  openSlide();
  if (!drafts.reviewer) $("#reviewer").focus();
}

if (slides.length) begin();
else showProgress();

// The result form of the open slide, and what others have said of it.

const result = $("#result");
const day = (time) => new Date(time).toLocaleDateString(document.documentElement.lang, { dateStyle: "medium" });
const fill = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

function badge(tone, text) {
  const made = $("#icons").content.querySelector(`.${tone}`).cloneNode(true);
  made.append(text);
  return made;
}

// Colleagues' requests for the glass that are still open.
function requests(slide) {
  return slide.reviews.filter((review) => !blinded && review.stands && review.finding === NEEDS_GLASS && !sameName(review.reviewer, drafts.reviewer));
}

const reviewersDiffer = (slide) => new Set(slide.reviews.filter(({ stands }) => stands).map(({ finding }) => finding)).size > 1;

function showReviews(slide) {
  $("#so-far").hidden = blinded;
  if (blinded) return;
  const shown = slide.reviews.filter((review) => review.stands || review.withdrawn);
  const items = shown.map((review) => {
    const facts = [review.reviewer, words.readOn[+review.on_glass], day(review.reviewed_at)];
    const more = [words.endocervical[review.endocervical], ...review.organisms.map((name) => words.organisms[name])];
    return element(
      "li",
      {},
      element(review.withdrawn ? "s" : "b", {}, words.findings[review.finding]),
      " ",
      review.withdrawn ? badge("warn", words.findings[WITHDRAWN]) : "",
      element("p", { className: "soft" }, [...facts, ...more].filter(Boolean).join(" · ")),
      review.note && element("p", {}, review.note),
    );
  });
  $("#received").replaceChildren(...items);
  $("#differ").hidden = !reviewersDiffer(slide);
  $("#step").replaceChildren(badge(...words.steps[slide.step]));
}

function showForm(slide) {
  const draft = drafts.of(slide);
  for (const choice of result.finding) choice.checked = choice.value === draft.finding;
  for (const choice of result.organisms) choice.checked = draft.organisms.includes(choice.value);
  result.endocervical.value = draft.endocervical;
  result.on_glass.checked = draft.on_glass;
  result.note.value = draft.note;
  result.answers.checked = requests(slide).every(({ id }) => id in draft.replaces);
  $("#answers").hidden = !draft.on_glass || !requests(slide).length;
  $("#answers span").textContent = fill(words.answers, { name: requests(slide).map(({ reviewer }) => reviewer).join(", ") });
  $("#unblinded").hidden = !blinded || !drafts.reviewer || drafts.isBlind(slide);
  $("#take-back").hidden = !draft.finding;
  $("#signed").textContent = [slide.code, drafts.reviewer].filter(Boolean).join(" · ");
  result.firstElementChild.disabled = !drafts.reviewer;
}

function ask(question) {
  const dialog = $("#withdraw");
  dialog.querySelector("p").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}

// With no finding, takes her result back.
async function giveFinding(finding) {
  const slide = gallery.slide;
  const lost = new Set(drafts.withdrawnBy(slide, finding).map((review) => words.findings[review.finding]));
  const question = fill(words.withdraw, { name: drafts.reviewer, finding: [...lost].join(", "), code: slide.code });
  if (!lost.size || (await ask(question))) drafts.change(slide, { finding });
  showDraft();
}

// A reading of the glass answers only the requests that she could see.
function answerRequests(slide, answers) {
  const replaces = { ...drafts.of(slide).replaces };
  for (const { id } of requests(slide)) answers ? (replaces[id] = NEEDS_GLASS) : delete replaces[id];
  drafts.change(slide, { replaces });
}

result.oninput = ({ target }) => {
  const { name, value, checked } = target;
  if (name === "finding") return giveFinding(value);
  const organisms = [...result.organisms].filter((choice) => choice.checked).map((choice) => choice.value);
  if (name !== "answers") drafts.change(gallery.slide, { [name]: { organisms, on_glass: checked }[name] ?? value });
  if (name === "answers" || name === "on_glass") answerRequests(gallery.slide, checked);
  name === "note" ? showProgress() : showDraft();
};

// A browser would tick the next choice. Here the arrows only move, and Space ticks.
result.onkeydown = (event) => {
  const by = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (!by || event.target.name !== "finding") return;
  event.preventDefault();
  result.finding[[...result.finding].indexOf(event.target) + by]?.focus();
};

$("#take-back").onclick = () => giveFinding("");

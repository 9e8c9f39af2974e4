// Reviewers' drafts: one for each slide and name, kept in the browser until the device has it.

const $ = (selector) => document.querySelector(selector);
const { slides, stick, blinded, labels, abnormal, gravity, file, words } = JSON.parse($("#data").textContent);
const [WITHDRAWN, NORMAL, , NEEDS_GLASS] = gravity;
const BLANK = { finding: "", on_glass: false, note: "", cells: {}, marks: [], endocervical: "", organisms: [], blinded: false, replaces: {} };

const storage = (() => {
  const unkept = new Map();
  const warn = () => ($("#no-drafts").hidden = false);
  return {
    get(key) {
      try {
        return unkept.has(key) ? unkept.get(key) : JSON.parse(localStorage.getItem(`papscreen 1 ${key}`));
      } catch {
        warn();
      }
    },
    set(key, value) {
      try {
        localStorage.setItem(`papscreen 1 ${key}`, JSON.stringify(value));
        unkept.delete(key);
      } catch {
        unkept.set(key, value);
        warn();
      }
    },
  };
})();

// One cell of a table, which no spreadsheet takes for a formula, a number or a date.
function asText(typed) {
  const line = typed.trim().replace(/\s+/g, " ").replace(/^[^\p{L}]/u, "'$&");
  return /[",;]/.test(line) ? `"${line.replaceAll('"', '""')}"` : line;
}

const sameName = (one, other) => one.normalize().toLowerCase() === other.normalize().toLowerCase();
const newId = () => `r${Array.from(crypto.getRandomValues(new Uint8Array(15)), (byte) => (byte % 16).toString(16)).join("")}`;
const withdraws = (old, finding) => abnormal.includes(old) && gravity.indexOf(finding) < gravity.indexOf(old);

const drafts = {
  // Never filled in from an earlier visit: the next person at this computer may be someone else.
  reviewer: "",

  // All who have drafts here. Release 0.1.0 kept only the last name.
  get names() {
    return storage.get("names") ?? [storage.get("reviewer")].filter(Boolean);
  },

  key(slide, name) {
    return `${slide.result_sha256} ${slide.uuid} ${name.toLowerCase()}`;
  },

  // What the device holds from this reviewer, perhaps from another computer. The gravest first.
  received(slide, name = this.reviewer) {
    const own = slide.reviews.filter((review) => review.stands && sameName(review.reviewer, name));
    return own.sort((a, b) => gravity.indexOf(b.finding) - gravity.indexOf(a.finding));
  },

  // Its state is one of `words.drafts`, or undefined if she has not begun.
  of(slide, name = this.reviewer) {
    const kept = storage.get(this.key(slide, name));
    const arrived = (review) => (kept.id ? review.id === kept.id : Date.parse(review.reviewed_at) === Date.parse(kept.reviewed_at));
    if (kept && !slide.reviews.some(arrived)) {
      // The stick has been in a device since she saved, and holds no file with this review.
      const isLost = stick && kept.state === "saved" && kept.visit !== stick.visit && !stick.reviews.includes(kept.id);
      return { ...BLANK, ...kept, state: isLost ? "lost" : kept.state };
    }
    const [received] = this.received(slide, name);
    return received ? { ...BLANK, ...received, replaces: {}, state: "received" } : BLANK;
  },

  // The abnormal findings of hers that this finding would take back. She must confirm that.
  withdrawnBy(slide, finding) {
    const draft = this.of(slide);
    const unreplaced = this.received(slide).filter(({ id }) => !(id in draft.replaces));
    return [draft, ...unreplaced].filter((review) => withdraws(review.finding, finding));
  },

  // A review that has left this browser is never changed: a new one names it, so no clock decides.
  change(slide, changes) {
    const old = this.of(slide);
    const hasLeft = old.sent || ["saved", "lost", "received"].includes(old.state);
    const draft = { ...old, ...changes, id: hasLeft || !old.id ? newId() : old.id, visit: undefined, sent: undefined };
    draft.replaces = { ...draft.replaces };
    draft.blinded = this.isBlind(slide);
    for (const { id, finding } of [...(hasLeft && old.id ? [old] : []), ...this.received(slide)]) {
      if ("finding" in changes || !withdraws(finding, draft.finding)) draft.replaces[id] = finding || WITHDRAWN;
    }
    const takesBack = Object.keys(draft.replaces).some((id) => !slide.reviews.some((review) => review.id === id && !sameName(review.reviewer, this.reviewer)));
    draft.state = draft.finding || takesBack ? "unsaved" : "begun";
    this.keep(slide, this.reviewer, { ...draft, reviewed_at: new Date().toISOString() });
  },

  // The page with the model's opinions shows them for all its slides at once, in the list.
  noteSeen() {
    if (blinded || !this.reviewer) return;
    const key = `seen ${this.reviewer.toLowerCase()}`;
    storage.set(key, [...new Set([...slides.map(({ uuid }) => uuid), ...(storage.get(key) ?? [])])].slice(0, 5000));
  },

  isBlind(slide) {
    const draft = this.of(slide);
    const wasShown = storage.get(`seen ${this.reviewer.toLowerCase()}`)?.includes(slide.uuid);
    return blinded && !wasShown && (!draft.state || draft.blinded);
  },

  keep(slide, name, draft) {
    storage.set(this.key(slide, name), draft);
    if (!this.names.some((known) => sameName(known, name))) storage.set("names", [...this.names, name]);
  },

  // For a name that was mistyped. What has left the browser stays under the name that it had.
  movable(name) {
    const canMove = (draft) => ["begun", "unsaved"].includes(draft.state) && !draft.sent && !Object.keys(draft.replaces).length;
    return slides.filter((slide) => canMove(this.of(slide, name)) && !this.of(slide).state);
  },

  takeOver(name) {
    for (const slide of this.movable(name)) {
      this.keep(slide, this.reviewer, this.of(slide, name));
      this.keep(slide, name, null);
    }
  },

  // Everyone's, and also those saved before: until the device has them, that file may be lost.
  toSend() {
    const all = this.names.flatMap((name) => slides.map((slide) => ({ slide, name, draft: this.of(slide, name) })));
    return all.filter(({ draft }) => ["unsaved", "saved", "lost"].includes(draft.state));
  },

  table(sent) {
    const pairs = (given) => asText(Object.entries(given).map((pair) => pair.join("=")).join(" "));
    const place = ({ piece, x_um, y_um }) => [piece, Math.round(10 * x_um) / 10, Math.round(10 * y_um) / 10].join(":");
    const rows = sent.map(({ slide, name, draft }) => {
      const values = {
        ...draft,
        slide: slide.uuid,
        result_sha256: slide.result_sha256,
        reviewer: asText(name),
        finding: draft.finding || WITHDRAWN,
        on_glass: draft.on_glass ? "yes" : "no",
        blinded: draft.blinded ? "yes" : "no",
        note: asText(draft.note),
        cells: pairs(draft.cells),
        marks: pairs(Object.fromEntries(draft.marks.map((mark) => [place(mark), mark.label]))),
        organisms: draft.organisms.join(" "),
        replaces: pairs(draft.replaces),
        format: file.format,
      };
      return file.columns.map((column) => values[column]);
    });
    return `\ufeff${[file.columns, ...rows].join("\r\n")}\r\n`; // without the mark, Excel garbles accents
  },

  // The device may take a review although its answer never comes.
  markSent(sent) {
    for (const { slide, name, draft } of sent) this.keep(slide, name, { ...draft, sent: true });
  },

  markSaved(sent) {
    for (const { slide, name, draft } of sent) this.keep(slide, name, { ...draft, state: "saved", visit: stick.visit });
  },
};

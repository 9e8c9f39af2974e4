// A reviewer's drafts: one for each slide, kept in the browser under the reviewer's name.

const $ = (selector) => document.querySelector(selector);
const { slides, onDevice, labels, abnormal, file, words } = JSON.parse($("#data").textContent);

const storage = (() => {
  const unkept = new Map();
  const warn = () => ($("#no-drafts").hidden = false);
  return {
    get(key) {
      try {
        return unkept.get(key) ?? JSON.parse(localStorage.getItem(`papscreen 1 ${key}`));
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

const drafts = {
  reviewer: storage.get("reviewer") ?? "",

  key(slide) {
    return `${slide.result_sha256} ${slide.uuid} ${this.reviewer.toLowerCase()}`;
  },

  // What the device has received from this reviewer, perhaps from another computer.
  received(slide) {
    return slide.received.find((review) => review.reviewer.toLowerCase() === this.reviewer.toLowerCase());
  },

  of(slide) {
    const [kept, received] = [storage.get(this.key(slide)), this.received(slide)];
    const isNewer = kept && !(Date.parse(received?.reviewed_at) >= Date.parse(kept.reviewed_at));
    if (isNewer) return kept;
    return received ? { ...received, state: "received" } : { cells: {}, on_glass: false, note: "" };
  },

  change(slide, changes) {
    const draft = { ...this.of(slide), ...changes };
    // A correction must count as later than what it corrects, even if this clock is behind.
    const time = Math.max(Date.now(), Date.parse(draft.reviewed_at ?? 0) + 1);
    const state = draft.finding ? "unsaved" : "begun";
    storage.set(this.key(slide), { ...draft, state, reviewed_at: new Date(time).toISOString() });
  },

  // Also those saved before: until the device has them, that file may have been lost.
  toSend() {
    return slides.filter((slide) => ["unsaved", "saved"].includes(this.of(slide).state));
  },

  table() {
    const rows = this.toSend().map((slide) => {
      const draft = this.of(slide);
      const values = {
        ...draft,
        slide: slide.uuid,
        result_sha256: slide.result_sha256,
        reviewer: asText(this.reviewer),
        on_glass: draft.on_glass ? "yes" : "no",
        note: asText(draft.note),
        cells: asText(Object.entries(draft.cells).map((pair) => pair.join("=")).join(" ")),
        format: file.format,
      };
      return file.columns.map((column) => values[column]);
    });
    return `\ufeff${[file.columns, ...rows].join("\r\n")}\r\n`; // without the mark, Excel garbles accents
  },

  markSaved() {
    for (const slide of this.toSend()) storage.set(this.key(slide), { ...this.of(slide), state: "saved" });
  },
};

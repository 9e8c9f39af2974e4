// The pictures of the open slide in their rows, and the labels that the reviewer gives them.

const MORE = 24;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children); // strings stay text
  return made;
}

const gallery = {
  slide: null,
  rows: [],
  cells: [], // those on show, row after row
  place: 0,
  closeUps: {},
  given: [], // each label that she gave or took back on this slide, with the one before it

  get folder() {
    return `slides/${this.slide.uuid}`;
  },

  async load(slide) {
    Object.assign(this, { slide, given: [], closeUps: {} });
    this.show([], []);
    scanPane.close();
    $("#no-pictures").hidden = true;
    const folder = this.folder;
    const loaded = await loadData(`${folder}/gallery.js`);
    const closeUps = loaded?.[1].scan && !blinded ? await loadCloseUps(folder) : {};
    if (slide !== this.slide) return; // pictures that arrive late must not show under another code
    if (loaded?.[0] !== slide.uuid) return ($("#no-pictures").hidden = false);
    // A device that runs 0.1.0 writes its cells without rows.
    const { cells = [], rows = [{ kind: "unsorted", cells, shown: cells.length, total: cells.length }], fields, scan } = loaded[1];
    this.closeUps = closeUps;
    this.show(blinded ? [] : rows, fields);
    await scanPane.open(folder, scan);
    if (slide === this.slide) this.layOut();
  },

  show(rows, fields) {
    this.rows = rows.map((row) => {
      const cells = row.cells.map((cell) => ({ ...cell, kind: row.kind }));
      const shown = Math.max(row.shown, cells.findLastIndex(({ id }) => id in this.closeUps) + 1);
      const parts = { count: element("span", { className: "soft" }), tiles: element("div", { className: "tiles" }) };
      const made = { ...row, cells, shown, ...parts, more: element("button", { className: "more" }, words.more) };
      made.more.onclick = () => this.showUpTo(made, made.shown + MORE);
      return made;
    });
    const section = ({ kind, count, tiles, more }) => element("section", {}, element("h2", {}, words.rows[kind], " ", count), tiles, more);
    $("#cells").replaceChildren(...this.rows.map(section));
    const picture = (field) => element("img", { src: `${this.folder}/fields/${field}.jpg`, alt: "" });
    $("#fields").replaceChildren(...fields.map((field) => element("button", { onclick: () => this.enlarge({ field }) }, picture(field))));
    this.cells = [];
    this.layOut();
    this.select(0, false);
  },

  // A cell that has no picture of its own can be shown only while the scan is open.
  layOut() {
    const chosen = this.cells[this.place];
    this.cells = this.rows.flatMap((row) => {
      const available = row.cells.filter((cell) => cell.side_um || viewer.scan);
      const cells = available.slice(0, row.shown);
      row.tiles.append(...cells.filter(({ tile }) => !tile).map((cell) => (cell.tile = this.tile(cell))));
      row.count.textContent = fill(words.shownOf, { shown: decimal(cells.length), total: decimal(row.total) });
      row.more.hidden = cells.length === available.length;
      return cells;
    });
    this.place = Math.max(this.cells.indexOf(chosen), 0);
    $("#cells").hidden = $("#closer").hidden = !this.cells.length;
    this.mark();
  },

  showUpTo(row, count) {
    row.shown = Math.max(row.shown, count);
    this.layOut();
  },

  picture(cell) {
    return cell.side_um ? element("img", { src: `${this.folder}/cells/${cell.id}.jpg`, alt: "" }) : viewer.picture(cell);
  },

  tile(cell) {
    const tags = [cell.name, cell.id in this.closeUps && "40×"].filter(Boolean);
    const tag = element("i", { className: cell.decides ? "decides" : "", title: cell.decides ? words.decides : "" }, tags.join(" · "));
    return element("button", { onclick: () => this.select(this.cells.indexOf(cell)) }, this.picture(cell), tag, element("span"));
  },

  // `chosen` is false while the slide opens, when the scan is to stay whole.
  select(place, chosen = true) {
    this.place = Math.max(0, Math.min(place, this.cells.length - 1));
    const cell = this.cells[this.place];
    if (!cell) return;
    const closeUp = this.closeUps[cell.id];
    $("#large").replaceChildren(closeUp ? closeUpFigure(this.folder, closeUp) : this.picture(cell));
    $("#closer").classList.toggle("has-close-up", Boolean(closeUp));
    $("#bar").style.width = `${(100 * 20) / sideOf(cell)}%`;
    const score = cell.kind === "high_grade" ? cell.high_score : cell.score;
    const facts = [cell.name, this.name(cell.label), score && decimal(score, 2), `${decimal(cell.area_um2)} µm²`];
    $("#cell-facts").textContent = [...facts, cell.piece && viewer.describe(cell)].filter(Boolean).join(" · ");
    $("#show-field").hidden = cell.field === undefined;
    $("#show-place").hidden = !cell.piece;
    this.mark();
    if (!chosen) return;
    cell.tile.focus();
    if (viewer.scan && cell.piece) viewer.goTo(ringOf(cell));
  },

  // For a ring on the scan, whose cell may lie far down its row.
  reveal({ id, kind }) {
    const row = this.rows.find((row) => row.kind === kind);
    const cell = row.cells.find((cell) => cell.id === id);
    if (!cell.tile) {
      row.cells.splice(row.cells.indexOf(cell), 1);
      row.cells.splice(row.tiles.children.length, 0, cell);
      this.showUpTo(row, row.tiles.children.length + 1);
    }
    this.select(this.cells.indexOf(cell));
  },

  // To the nearest picture in the line above (-1) or below (1), which may be in another row.
  moveLine(by) {
    const boxes = this.cells.map(({ tile }) => tile.getBoundingClientRect());
    const here = boxes[this.place];
    const cost = ({ top, left }) => ((top - here.top) * by > 1 ? 1000 * Math.abs(top - here.top) + Math.abs(left - here.left) : Infinity);
    const costs = boxes.map(cost);
    if (costs.some(Number.isFinite)) this.select(costs.indexOf(Math.min(...costs)));
  },

  name(label) {
    return words.labels[label] ?? label;
  },

  mark() {
    const given = drafts.of(this.slide).cells;
    this.cells.forEach(({ tile, ...cell }, place) => {
      const label = given[cell.id];
      const sign = label ? (label === cell.label ? "✓ " : "→ ") : "";
      tile.lastChild.textContent = sign + this.name(label ?? cell.label) + (label || cell.label === "unexamined" ? "" : "?");
      tile.classList.toggle("judged", Boolean(label));
      tile.setAttribute("aria-current", place === this.place);
      tile.tabIndex = place === this.place ? 0 : -1;
    });
    for (const button of document.querySelectorAll("[data-label]")) {
      button.setAttribute("aria-pressed", button.dataset.label === given[this.cells[this.place]?.id]);
    }
  },

  // With no label, takes the reviewer's label back.
  judge(label) {
    const cell = this.cells[this.place];
    if (!cell) return;
    if (label && !labels.includes(label)) return this.select(this.place + 1); // a group has no class to confirm
    if (!drafts.reviewer) return $("#reviewer").reportValidity();
    this.given.push({ id: cell.id, label: drafts.of(this.slide).cells[cell.id], by: drafts.reviewer });
    this.relabel(cell.id, label, this.place + (label ? 1 : 0));
  },

  // Goes back to the cell that she labelled last. With nothing left to undo, clears the one in view.
  undo() {
    this.given = this.given.filter(({ by }) => by === drafts.reviewer);
    const { id, label } = this.given.pop() ?? { id: this.cells[this.place].id };
    if (label !== drafts.of(this.slide).cells[id]) this.relabel(id, label, this.cells.findIndex((cell) => cell.id === id));
  },

  relabel(id, label, nextPlace) {
    const cells = { ...drafts.of(this.slide).cells, [id]: label };
    if (!label) delete cells[id];
    if (Object.keys(cells).length > file.most.cells) return $("#too-many").showModal();
    drafts.change(this.slide, { cells });
    this.select(nextPlace);
    showProgress();
  },

  enlarge({ field, across, down } = this.cells[this.place]) {
    if (field === undefined) return;
    $("#field img").src = `${this.folder}/fields/${field}.jpg`;
    $("#field .ring").hidden = across === undefined;
    Object.assign($("#field .ring").style, { left: `${100 * across}%`, top: `${100 * down}%` });
    $("#field").showModal();
  },
};

const galleryLoaded = scanLoaded;

// The pictures of the open slide, and the labels that the reviewer gives its cells.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children); // strings stay text
  return made;
}

const number = (value, digits = 0) =>
  value.toLocaleString(document.documentElement.lang, { minimumFractionDigits: digits, maximumFractionDigits: digits });

const gallery = {
  slide: null,
  cells: [],
  place: 0,
  given: [], // each label that she gave or took back on this slide, with the one before it

  url(name) {
    return `slides/${this.slide.uuid}/${name}`;
  },

  load(slide) {
    this.slide = slide;
    this.given = [];
    this.show({ cells: [], fields: [] });
    $("#no-pictures").hidden = true;
    const script = element("script", { src: this.url("gallery.js"), onload: () => script.remove() });
    script.onerror = () => ($("#no-pictures").hidden = this.slide !== slide);
    document.head.append(script);
  },

  show({ cells, fields }) {
    this.cells = cells;
    const button = (name, onclick, ...rest) =>
      element("button", { onclick }, element("img", { src: this.url(name), alt: "" }), ...rest);
    $("#cells").replaceChildren(
      ...cells.map((cell, place) => button(`cells/${cell.id}.jpg`, () => this.select(place), element("span"))),
    );
    $("#fields").replaceChildren(...fields.map((field) => button(`fields/${field}.jpg`, () => this.enlarge({ field }))));
    $("#closer").hidden = !cells.length;
    this.select(0, false);
  },

  select(place, focus = true) {
    this.place = Math.max(0, Math.min(place, this.cells.length - 1));
    const cell = this.cells[this.place];
    if (!cell) return;
    $("#large").src = this.url(`cells/${cell.id}.jpg`);
    $("#bar").style.width = `${(100 * 20) / cell.side_um}%`;
    const score = cell.id < 0 ? [] : [number(cell.score, 2)];
    $("#cell-facts").textContent = [this.name(cell.label), ...score, `${number(cell.area_um2)} µm²`].join(" · ");
    this.mark();
    if (focus) $("#cells").children[this.place].focus();
  },

  name(label) {
    return labels.includes(label) ? (words.labels[label] ?? label) : words.cluster;
  },

  mark() {
    const given = drafts.of(this.slide).cells;
    this.cells.forEach((cell, place) => {
      const [tile, label] = [$("#cells").children[place], given[cell.id]];
      const sign = label ? (label === cell.label ? "✓ " : "→ ") : "";
      tile.lastChild.textContent = sign + this.name(label ?? cell.label) + (label ? "" : "?");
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
    if (!cell || (label && !labels.includes(label))) return;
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
    drafts.change(this.slide, { cells });
    this.select(nextPlace);
    showProgress();
  },

  enlarge({ field, across, down } = this.cells[this.place]) {
    $("#field img").src = this.url(`fields/${field}.jpg`);
    $("#field .ring").hidden = across === undefined;
    Object.assign($("#field .ring").style, { left: `${100 * across}%`, top: `${100 * down}%` });
    $("#field").showModal();
  },
};

// Each slide's script calls this. One that arrives late must not show under another code.
function galleryLoaded([uuid, pictures]) {
  if (uuid === gallery.slide?.uuid) gallery.show(pictures);
}

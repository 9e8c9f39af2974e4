// The scan of the open slide, with the gallery's findings and the reviewer's own marks on it.

const viewer = new SlideViewer($("#viewer"));
const SAME_MARK_UM = 5;

const scanPane = {
  close() {
    viewer.close();
    this.show(false, "");
  },

  async open(folder, scan) {
    if (!scan) return this.show(false, "never");
    this.show(true, "");
    const isOpen = await viewer.open(`${folder}/scan`, scan);
    if (!gallery.slide || folder !== gallery.folder) return;
    if (!isOpen) return this.show(Boolean(viewer.scan), viewer.scan ? "" : "absent");
    const cells = gallery.rows.flatMap((row) => (row.kind in RINGS ? row.cells : []));
    viewer.draw("findings", cells.filter(({ piece }) => piece).map(ringOf).reverse(), (ring) => gallery.reveal(ring));
    this.drawMarks();
  },

  show(shown, missing) {
    $("#scan").hidden = !shown;
    $(".gallery").classList.toggle("with-scan", shown);
    for (const note of document.querySelectorAll("[data-no-scan]")) note.hidden = note.dataset.noScan !== missing;
  },

  focus() {
    if (!viewer.scan) return;
    const cell = gallery.cells[gallery.place];
    if (cell?.piece) viewer.goTo(ringOf(cell));
    viewer.part("map").focus();
    $("#scan").scrollIntoView({ block: "nearest" });
  },

  drawMarks() {
    if (!viewer.scan) return;
    const rings = drafts.of(gallery.slide).marks.map(({ piece, x_um, y_um, label }) => {
      return { kind: "mark", title: gallery.name(label), label, piece, x_mm: x_um / 1000, y_mm: y_um / 1000 };
    });
    viewer.draw("marks", rings, (ring) => this.ask(ring));
    const button = (ring) => element("button", { onclick: () => (viewer.goTo(ring), this.ask(ring)) }, `${ring.title} · ${viewer.describe(ring)}`);
    $("#marks").replaceChildren(...rings.map(button));
  },

  // Asks what lies at a place, or at one of her marks.
  ask(place) {
    if (!drafts.reviewer) return document.exitFullscreen().catch(() => {}).then(() => $("#reviewer").reportValidity());
    const form = $("#marking").content.firstElementChild.cloneNode(true);
    form.querySelector("p").append(viewer.describe(place));
    for (const button of form.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === place.label);
      button.hidden = !button.value && !place.label;
      button.onclick = () => this.mark(place, button.value);
    }
    form.onkeydown = ({ key }) => key === "Escape" && this.leave();
    viewer.popUp(place, form);
    form.querySelector("button").focus({ preventScroll: true });
  },

  // With no label, takes the mark away.
  mark({ piece, x_mm, y_mm }, label) {
    const [x_um, y_um] = [x_mm, y_mm].map((mm) => Math.round(10_000 * mm) / 10);
    const others = drafts.of(gallery.slide).marks.filter((mark) => Math.hypot(mark.x_um - x_um, mark.y_um - y_um) > SAME_MARK_UM);
    const marks = label ? [...others, { piece, x_um, y_um, label }] : others;
    this.leave();
    if (marks.length > file.most.marks) return $("#too-many").showModal();
    drafts.change(gallery.slide, { marks });
    showDraft();
  },

  leave() {
    viewer.map.closePopup();
    viewer.part("map").focus({ preventScroll: true });
  },
};

viewer.onPoint = (place) => scanPane.ask(place);

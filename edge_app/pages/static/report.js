// Adds the scan and the close-ups to a report that lies beside them. It is whole without them.

(async () => {
  const { scan, rows } = JSON.parse(document.querySelector("#data").textContent);
  const viewer = new SlideViewer(document.querySelector("#viewer"));
  const section = document.querySelector("#scan");
  const cells = rows.flatMap(({ kind, cells }) => cells.map((cell) => ({ ...cell, kind })));
  const tileOf = (cell) => document.getElementById(`finding-${cell.name}`);
  const show = (cell) => (event) => {
    if (!viewer.scan || !cell.piece) return;
    event.preventDefault();
    section.scrollIntoView({ block: "nearest" });
    viewer.goTo(ringOf(cell));
  };

  const closeUps = await loadCloseUps(".");
  for (const cell of cells.filter(({ id }) => id in closeUps)) {
    const figure = closeUpFigure(".", closeUps[cell.id]);
    const link = Object.assign(document.createElement("a"), { href: `#finding-${cell.name}`, onclick: show(cell) });
    link.textContent = `${cell.name} · ${cell.label}`;
    figure.querySelector("figcaption").append(link);
    document.querySelector("#close-ups > div").append(figure);
    document.querySelector("#close-ups").hidden = false;
  }

  section.hidden = false;
  if (!(await viewer.open("scan", scan))) return (section.hidden = true);
  document.querySelector("#map image")?.setAttribute("href", "scan/overview.jpg");
  for (const cell of cells) tileOf(cell)?.firstElementChild.addEventListener("click", show(cell));
  const rings = cells.filter((cell) => cell.piece && cell.kind in RINGS).map(ringOf);
  viewer.draw("findings", rings.reverse(), (ring) => viewer.goTo(ring));

  // Cells that have no picture of their own are cut from the scan.
  for (const button of document.querySelectorAll("[data-more]")) {
    const rest = cells.filter((cell) => cell.kind === button.dataset.more && !cell.side_um);
    button.hidden = !rest.length;
    button.onclick = () => {
      for (const cell of rest.splice(0, 24)) {
        const tile = document.querySelector("#cut").content.firstElementChild.cloneNode(true);
        tile.firstElementChild.prepend(viewer.picture(cell));
        tile.firstElementChild.onclick = show(cell);
        tile.querySelector(".rank").textContent = cell.name;
        const score = cell.kind === "high_grade" ? cell.high_score : cell.score;
        const texts = [`⚑ ${cell.label}`, cell.kind === "groups" ? `${decimal(cell.area_um2)} µm²` : decimal(score, 2), viewer.describe(cell)];
        texts.forEach((text, index) => (tile.lastElementChild.children[index].textContent = text));
        button.previousElementSibling.append(tile);
      }
      button.hidden = !rest.length;
    };
  }
})();

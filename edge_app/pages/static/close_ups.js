// A finding through the stronger objective: its sharpest plane, and a slider for the focus.

function closeUpFigure(folder, { planes, sharpest, side_um }) {
  const figure = document.querySelector("#close-up").content.firstElementChild.cloneNode(true);
  const [picture, focus] = [figure.querySelector("img"), figure.querySelector("input")];
  Object.assign(focus, { max: planes.length - 1, value: sharpest, hidden: planes.length < 2 });
  focus.oninput = () => (picture.src = `${folder}/close-ups/${planes[focus.value]}`);
  focus.oninput();
  figure.querySelector(".length").style.width = `${(100 * 20) / side_um}%`;
  return figure;
}

const loadCloseUps = async (folder) => (await loadData(`${folder}/close-ups/close-ups.js`)) ?? {};

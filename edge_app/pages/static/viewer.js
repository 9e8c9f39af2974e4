// Pans and zooms a slide's scan, inside the markup of templates/viewer.html. It needs Leaflet.
// Places are in millimetres from the scan's top left corner. Leaflet counts the scan's pixels.

const RING_UM = 10;
const LEAST_RING_PX = 4;
const LEADING = 50; // so many of each row keep their rings from afar, where the others are dots
const CELL_ZOOM = 1;
const RINGS = {
  high_grade: { color: "#d4112a", weight: 2.5 },
  groups: { color: "#8a2be2", weight: 3, dashArray: "7 4" },
  low_grade: { color: "#b36b00", weight: 2, dashArray: "2 4" },
  mark: { color: "#0a58e0", weight: 3 },
};

// A page that was opened from a file cannot fetch, so data comes as a script that calls back.
function loadData(url) {
  return new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src: url, resolve });
    script.onload = script.onerror = () => (script.remove(), resolve(null));
    document.head.append(script);
  });
}
const scanLoaded = (data) => document.currentScript.resolve(data);
const closeUpsLoaded = scanLoaded;

function loadPicture(url) {
  const picture = Object.assign(new Image(), { src: url });
  return picture.decode().then(() => picture, () => null);
}

const decimal = (value, digits = 0) =>
  value.toLocaleString(document.documentElement.lang, { minimumFractionDigits: digits, maximumFractionDigits: digits });

// A finding of the gallery as a ring, clear of its nucleus or round its whole group.
const ringOf = (cell) => ({
  ...cell,
  title: `${cell.name} · ${cell.label}`,
  radius_um: 4 + 0.7 * Math.sqrt(cell.area_um2),
  isMinor: cell.kind !== "groups" && cell.name.slice(1) > LEADING,
});

// The side of a finding's picture, also where that is cut from the scan.
const sideOf = (cell) => cell.side_um ?? Math.min(80 + (cell.kind === "groups" ? 1.5 * Math.sqrt(cell.area_um2) : 0), 250);

const isWide = ({ radius_um }) => radius_um > 2 * RING_UM;

// A layer of canvases, each given to `draw` with the scan's pixels as its coordinates.
function drawnLayer(draw, zIndex) {
  const layer = L.gridLayer({ tileSize: 512, minZoom: -20, zIndex, updateWhenIdle: false });
  layer.createTile = ({ x, y, z }) => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 512, height: 512 });
    const [pen, scale] = [canvas.getContext("2d"), 2 ** z];
    pen.setTransform(scale, 0, 0, scale, -512 * x, -512 * y);
    draw(pen, { left: (512 * x) / scale, top: (512 * y) / scale, side: 512 / scale, scale });
    return canvas;
  };
  return layer;
}

class SlideViewer {
  scan = null;
  onPoint = null; // called with a place that was tapped, or chosen with Enter

  constructor(host) {
    this.host = host;
    this.part("in").onclick = () => this.map.zoomIn();
    this.part("out").onclick = () => this.map.zoomOut();
    this.part("whole").onclick = () => this.showWhole();
    this.part("rings").onclick = () => this.showRings(!this.ringsShown);
    this.part("full").onclick = () => (document.fullscreenElement ? document.exitFullscreen() : host.requestFullscreen());
    this.part("map").addEventListener("keydown", (event) => this.press(event));
    const overview = this.part("overview");
    overview.onpointerdown = overview.onpointermove = (event) => {
      if (!event.buttons) return;
      const { left, top, width } = overview.firstElementChild.getBoundingClientRect();
      const scale = this.scan.width / width;
      this.map.panTo([(event.clientY - top) * scale, (event.clientX - left) * scale], { animate: false });
    };
    new ResizeObserver(() => this.map?.invalidateSize()).observe(this.part("map"));
  }

  part(name) {
    return this.host.querySelector(`[data-part="${name}"]`);
  }

  // Resolves to false if `folder` holds no scan of this layout, or if another was opened meanwhile.
  async open(folder, { layout, label_side }) {
    this.close();
    const opening = (this.opening = Symbol());
    const [scan, unseen, unexamined] = await Promise.all([
      loadData(`${folder}/scan.js`),
      loadPicture(`${folder}/unseen.png`),
      loadPicture(`${folder}/unexamined.png`),
    ]);
    if (opening !== this.opening || !scan || scan.layout !== layout || !unseen || !unexamined) return false;
    Object.assign(this, { scan, folder });
    this.host.hidden = false;
    this.part("incomplete").hidden = !scan.lost_views;
    this.part("pieces").hidden = scan.pieces.length < 2;
    for (const label of this.host.querySelectorAll("[data-side]")) label.hidden = label.dataset.side !== label_side;
    const overview = this.part("overview");
    overview.firstElementChild.src = `${folder}/overview.jpg`;
    overview.children[1].src = unseen.src;
    overview.style.setProperty("--aspect", scan.width / scan.height);
    this.makeMap(unseen, unexamined);
    return true;
  }

  close() {
    this.map?.remove();
    this.map = this.scan = this.opening = null;
    this.host.hidden = true;
  }

  makeMap(unseen, unexamined) {
    const { width, height, um_per_px } = this.scan;
    this.bounds = L.latLngBounds([0, 0], [height, width]);
    this.map = L.map(this.part("map"), {
      crs: L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) }),
      minZoom: Math.min(Math.floor(Math.log2(200 / Math.max(width, height))), -1),
      maxZoom: Math.max(Math.ceil(Math.log2(um_per_px / 0.16)), 1),
      maxBounds: this.bounds.pad(0.6),
      zoomSnap: 0.25,
      wheelPxPerZoomLevel: 90,
      keyboardPanDelta: 160,
      preferCanvas: true,
      zoomControl: false,
      attributionControl: false,
      fadeAnimation: false,
      zoomAnimation: false, // an animation swallows any jump that is asked for during it
    });
    this.tileLayer().addTo(this.map);
    drawnLayer((pen, tile) => this.drawUnseen(pen, tile, unseen), 3).addTo(this.map);
    this.hatching = drawnLayer((pen, tile) => this.drawHatching(pen, tile, unexamined), 2);
    this.rings = { findings: [], marks: [] };
    this.dots = drawnLayer((pen, tile) => this.drawDots(pen, tile), 4);
    this.markers = L.featureGroup();
    this.here = L.circleMarker([0, 0], { color: "#ffd000", weight: 4, fill: false, interactive: false });
    this.map.on("move zoom resize", () => this.showPosition());
    this.map.on("moveend", () => this.placeRings());
    this.map.on("click", ({ latlng }) => this.point(latlng));
    this.showWhole();
    this.showRings(true);
  }

  tileLayer() {
    const { width, height, tiles, tile_px } = this.scan;
    const last = Math.max(Math.ceil(Math.log2(Math.max(width, height) / tile_px)), 0);
    this.tiles = new Set();
    for (let level = 0; level <= last; level++) {
      for (const [x, y] of tiles) this.tiles.add(`${level}/${x >> level}_${y >> level}`);
    }
    const options = { tileSize: tile_px, minZoom: -20, minNativeZoom: -last, maxNativeZoom: 0, keepBuffer: 1, updateWhenIdle: false };
    const layer = L.tileLayer("", options);
    layer.getTileUrl = ({ x, y, z }) => this.tileUrl(-z, x, y) ?? L.Util.emptyImageUrl;
    return layer.on("tileerror", ({ tile }) => {
      tile.classList.add("leaflet-tile-loaded"); // which shows its background
      this.part("incomplete").hidden = false;
    });
  }

  tileUrl(level, x, y) {
    const name = `${level}/${x}_${y}`;
    return this.tiles.has(name) ? `${this.folder}/${name}.jpg` : null;
  }

  drawMask(pen, { left, top, side }, mask) {
    const step = this.scan.ground_px;
    const [x, y, count] = [Math.floor(left / step), Math.floor(top / step), Math.ceil(side / step) + 1];
    pen.imageSmoothingEnabled = false;
    pen.drawImage(mask, x, y, count, count, x * step, y * step, count * step, count * step);
  }

  drawUnseen(pen, tile, mask) {
    const { left, top, side, scale } = tile;
    const { width, height, pieces } = this.scan;
    this.drawMask(pen, tile, mask);
    pen.fillStyle = getComputedStyle(this.part("map")).backgroundColor;
    pen.rect(left, top, side, side);
    const [x, y] = [Math.max(left, 0), Math.max(top, 0)];
    pen.rect(x, y, Math.max(Math.min(width, left + side) - x, 0), Math.max(Math.min(height, top + side) - y, 0));
    pen.fill("evenodd");
    if (pieces.length < 2) return;
    pen.resetTransform();
    Object.assign(pen, { font: "600 13px sans-serif", fillStyle: "#fff" });
    pieces.forEach((piece, index) => {
      const [across, down] = [(piece.left - left) * scale, (piece.top - top) * scale];
      const isNear = across > -200 && across < 512 && down > -20 && down < 540;
      if (isNear && piece.height * scale > 90) pen.fillText(`${this.host.dataset.piece} ${index + 1}`, across, down - 3);
    });
  }

  // Stripes, so that the stain between them keeps its colour.
  drawHatching(pen, tile, mask) {
    this.drawMask(pen, tile, mask);
    pen.resetTransform();
    Object.assign(pen, { globalCompositeOperation: "destination-in", lineWidth: 1.5 });
    for (let x = 0; x <= 1024; x += 8 * (tile.scale < 0.5 ? 1 : 2)) pen.moveTo(x + 1, -1), pen.lineTo(-1, x + 1);
    pen.stroke();
  }

  latLng({ x_mm, y_mm }) {
    const pixels = 1000 / this.scan.um_per_px;
    return L.latLng(y_mm * pixels, x_mm * pixels);
  }

  place({ lat, lng }) {
    const within = ({ left, top, width, height }) => lng >= left && lat >= top && lng < left + width && lat < top + height;
    const mm = this.scan.um_per_px / 1000;
    return { piece: this.scan.pieces.findIndex(within) + 1, x_mm: lng * mm, y_mm: lat * mm };
  }

  // Each of `rings` has a place, a kind from RINGS, a title, and perhaps a size. `name` is that of their set.
  draw(name, rings, onChoose) {
    this.rings[name] = rings.map((ring) => ({ ring, at: this.latLng(ring), onChoose }));
    if (name === "findings") this.dots.redraw();
    this.placeRings();
  }

  // Only those near the view, since a smear can have thousands.
  placeRings() {
    const [near, isFar] = [this.map.getBounds().pad(0.5), this.isFar(2 ** Math.round(this.map.getZoom()))];
    const shown = Object.values(this.rings).flat().filter(({ ring, at }) => !(isFar && ring.isMinor) && near.contains(at));
    this.markers.clearLayers();
    for (const one of shown.sort((a, b) => isWide(b.ring) - isWide(a.ring))) this.markers.addLayer(this.marker(one));
    this.here.setRadius(this.radius(this.chosen ?? {}) + 6);
  }

  marker({ ring, at, onChoose }) {
    const marker = L.circleMarker(at, { ...RINGS[ring.kind], radius: this.radius(ring), fillOpacity: 0, bubblingMouseEvents: false });
    marker.on("click", ({ latlng, layerPoint }) => {
      // A group's ring is chosen by its rim, so that a cell inside it can still be pointed at.
      const depth = marker.getRadius() - layerPoint.distanceTo(this.map.latLngToLayerPoint(at));
      isWide(ring) && this.isClose && depth > 15 ? this.point(latlng) : onChoose(ring);
    });
    const title = () => Object.assign(document.createElement("span"), { textContent: ring.title });
    return marker.bindTooltip(title, { sticky: true, direction: "top", offset: [0, -24] });
  }

  drawDots(pen, { left, top, scale }) {
    if (!this.isFar(scale)) return;
    const half = this.scan.um_per_px / scale < 8 ? 2 : 1;
    pen.resetTransform();
    for (const { ring, at } of this.rings.findings) {
      const [x, y] = [Math.round((at.lng - left) * scale), Math.round((at.lat - top) * scale)];
      if (!ring.isMinor || Math.min(x, y) < -half || Math.max(x, y) > 512 + half) continue;
      pen.fillStyle = RINGS[ring.kind].color;
      pen.fillRect(x - half, y - half, 2 * half, 2 * half);
    }
  }

  isFar(scale) {
    return (RING_UM / this.scan.um_per_px) * scale < 2 * LEAST_RING_PX;
  }

  radius({ radius_um = 0 }) {
    return Math.max((Math.max(radius_um, RING_UM) / this.scan.um_per_px) * 2 ** this.map.getZoom(), LEAST_RING_PX);
  }

  showRings(shown) {
    this.ringsShown = shown;
    this.part("rings").setAttribute("aria-pressed", shown);
    for (const layer of [this.hatching, this.dots, this.markers]) this.map[shown ? "addLayer" : "removeLayer"](layer);
    if (!shown) this.here.remove();
  }

  showWhole() {
    this.map.fitBounds(this.bounds, { animate: false, padding: [20, 20] });
  }

  goTo(place) {
    const usual = Math.round(Math.log2(this.scan.um_per_px / 0.62)) + CELL_ZOOM;
    const fitting = Math.log2((0.4 * this.map.getSize().y * this.scan.um_per_px) / (place.radius_um || 1));
    this.chosen = place;
    this.map.closePopup().setView(this.latLng(place), Math.min(usual, fitting), { animate: false });
    this.here.setLatLng(this.latLng(place));
    if (this.ringsShown) this.here.addTo(this.map);
  }

  get isClose() {
    return this.scan.um_per_px / 2 ** this.map.getZoom() < 1.3;
  }

  // From afar a tap cannot mean one cell, so it leads closer.
  point(latLng) {
    if (!this.isClose) return this.map.setView(latLng, this.map.getZoom() + 2, { animate: false });
    if (this.place(latLng).piece) this.onPoint?.(this.place(latLng));
  }

  popUp(place, content) {
    L.popup({ minWidth: 220, offset: [0, -10], closeOnClick: true }).setLatLng(this.latLng(place)).setContent(content).openOn(this.map);
  }

  press(event) {
    if (event.target !== this.part("map") || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = {
      home: () => this.showWhole(),
      h: () => this.showRings(!this.ringsShown),
      enter: () => this.point(this.map.getCenter()),
    }[event.key.toLowerCase()];
    if (action) event.preventDefault(), action();
  }

  showPosition() {
    const umPerPoint = this.scan.um_per_px / 2 ** this.map.getZoom();
    const power = 10 ** Math.floor(Math.log10(140 * umPerPoint));
    const um = power * [5, 2, 1].find((step) => step * power <= 140 * umPerPoint);
    this.part("bar").style.width = `${um / umPerPoint}px`;
    this.part("bar").textContent = um < 1000 ? `${decimal(um)} µm` : `${decimal(um / 1000)} mm`;
    this.part("position").textContent = this.describe(this.place(this.map.getCenter()));
    const [view, { width, height }] = [this.map.getBounds(), this.scan];
    this.part("overview").hidden = view.contains(this.bounds);
    const share = (part, whole) => `${(100 * Math.min(Math.max(part, 0), whole)) / whole}%`;
    const sides = [view.getSouth(), width - view.getEast(), height - view.getNorth(), view.getWest()];
    this.part("overview").lastElementChild.style.inset = sides.map((side, n) => share(side, n % 2 ? width : height)).join(" ");
  }

  describe({ piece, x_mm, y_mm }) {
    const name = piece > 1 ? `${this.host.dataset.piece} ${piece} · ` : "";
    return `${name}x\u00a0${decimal(x_mm, 2)} · y\u00a0${decimal(y_mm, 2)}\u00a0mm`;
  }

  // A canvas with the square of the scan round a place: the picture of a cell that has none.
  picture(place) {
    const { tile_px, um_per_px } = this.scan;
    const side = Math.min(Math.round(sideOf(place) / um_per_px), tile_px);
    const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
    const { lat, lng } = this.latLng(place);
    const [left, top] = [Math.round(lng - side / 2), Math.round(lat - side / 2)];
    const spanned = (first) => new Set([first, first + side - 1].map((pixel) => Math.floor(pixel / tile_px)));
    for (const x of spanned(left)) {
      for (const y of spanned(top)) {
        const url = this.tileUrl(0, x, y);
        if (url) loadPicture(url).then((tile) => tile && canvas.getContext("2d").drawImage(tile, x * tile_px - left, y * tile_px - top));
      }
    }
    return canvas;
  }
}

// @ts-check
// The live map: it fetches what is in view, and paints when something has changed.
/** @import {Focus} from './fleet.js' */
/** @import {Box, Cluster, Point, Scene, Settings} from './types.js' */
import { get, poll } from './api.js';
import { boxAround, busiestBox, Camera, worldM } from './camera.js';
import { byId, h, show } from './dom.js';
import { Fences } from './fences.js';
import { Fleet } from './fleet.js';
import { count, distance } from './format.js';
import { watchGestures } from './gestures.js';
import { drawGround, roundDown } from './ground.js';
import { Roads } from './roads.js';
import { Surge } from './surge.js';
import { nodeTone } from './theme.js';
import { Tiles } from './tiles.js';

const sceneEveryMs = 1000, surgeEveryMs = 3000, fencesEveryMs = 10_000, settleMs = 150;

/** @param {string} id */
const canvas = (id) => /** @type {CanvasRenderingContext2D} */ (/** @type {HTMLCanvasElement} */ (byId(id)).getContext('2d'));

export class LiveMap {
  #camera = new Camera();
  #roads = new Roads();
  #fleet = new Fleet(this.#roads.routes);
  #fences = new Fences();
  #surge = new Surge();
  #ground = canvas('ground');
  #live = canvas('map');
  #names = canvas('names');
  /** @type {Tiles | null} */
  #tiles = null;
  /** @type {Scene | null} */
  #scene = null;
  /** @type {Cluster | null} */
  #cluster = null;
  /** Until there is somebody to look at, the map watches the whole world. */
  #seeking = true;
  #showCells = true;
  #groundStale = true;
  #frame = 0;
  #settling = 0;
  #refreshScene = () => {};
  #refreshFences = () => {};
  #refreshRoads = () => {};
  #refreshSurge = () => {};
  /** Is offered each click on the map, and says whether it took it. @type {(point: Point, onTrip: boolean) => boolean} */
  intercept = () => false;

  constructor() {
    const camera = this.#camera;
    watchGestures(byId('map'), camera, {
      moved: () => this.#moved(), picked: (x, y) => this.#pick(x, y), hovered: (x, y) => this.#hover(x, y),
    });
    byId('map').onpointerleave = byId('map').onblur = () => { byId('tip').hidden = true; };
    byId('zoom-in').onclick = () => { camera.zoomBy(1); this.#moved(); };
    byId('zoom-out').onclick = () => { camera.zoomBy(-1); this.#moved(); };
    byId('fit').onclick = () => { this.#seeking = true; this.#refreshScene(); };
    new ResizeObserver(([{ contentRect }]) => {
      camera.width = contentRect.width;
      camera.height = contentRect.height;
      this.#groundStale = true;
      this.#paint();
    }).observe(byId('stage'));
  }

  /** Starts fetching. */
  start() {
    this.#refreshScene = poll(sceneEveryMs, () => this.#fetchScene());
    this.#refreshFences = poll(fencesEveryMs, async () => {
      await this.#fences.refresh();
      this.#showLayers();
      this.repaint();
    });
    this.#refreshRoads = poll(sceneEveryMs, () => this.#fetchRoads());
    this.#refreshSurge = poll(surgeEveryMs, async () => {
      const had = this.#surge.cells.length > 0;
      if (await this.#surge.refresh(this.#camera)) this.repaint();
      if (had !== this.#surge.cells.length > 0) this.#showLayers();
    });
    poll(fencesEveryMs, async () => {
      if (await this.#roads.refreshMaps()) this.#mapsChanged();
    });
  }

  async #fetchRoads() {
    if (await this.#roads.refreshStreets(this.#camera)) this.repaint();
    const known = this.#roads.routes.size;
    await this.#roads.refreshRoutes(this.#fleet.routed());
    if (known + this.#roads.routes.size > 0) this.#schedule();
  }

  #mapsChanged() {
    const [first] = this.#roads.maps;
    byId('roads-credit').textContent = first?.attribution ?? '';
    if (first && this.#seeking) this.#camera.fit(boxAround([first.south_west, first.north_east]));
    this.#showLayers();
    this.#refreshRoads();
    this.repaint();
  }

  /** @param {Cluster} cluster */
  setCluster(cluster) {
    const before = JSON.stringify(this.#ownedCells());
    this.#cluster = cluster;
    if (JSON.stringify(this.#ownedCells()) !== before) this.repaint();
  }

  /** @param {Settings} settings */
  setTiles(settings) {
    this.#tiles = settings.tile_url ? new Tiles(settings.tile_url, () => this.repaint()) : null;
    byId('credit').textContent = settings.tile_url && settings.tile_attribution;
    this.repaint();
  }

  /** Marks a trip, and when it is first marked brings it into view. @param {Focus | null} focus */
  setFocus(focus) {
    if (focus && focus.trip.id !== this.#fleet.focus?.trip.id) {
      const wanted = boxAround([focus.trip.pickup, focus.trip.dropoff]), seen = this.#camera.box();
      const inView = wanted.south > seen.south && wanted.north < seen.north && wanted.west > seen.west && wanted.east < seen.east;
      if (this.#seeking || !inView) this.#fit(wanted);
    }
    this.#fleet.focus = focus;
    if (focus && !this.#roads.routes.has(focus.trip.id)) this.#refreshRoads();
    this.#schedule();
  }

  /** @param {Point | null} point */
  setPin(point) {
    this.#fleet.pin = point;
    this.#schedule();
  }

  repaint() {
    this.#groundStale = true;
    this.#schedule();
  }

  async #fetchScene() {
    const seeking = this.#seeking;
    /** @type {Scene} */
    const scene = await get('v1/console/map', seeking ? {} : this.#camera.box());
    const cellsChanged = JSON.stringify(scene.cells) !== JSON.stringify(this.#scene?.cells);
    this.#scene = scene;
    this.#fleet.take(scene);
    showCounts(scene, seeking);
    if (cellsChanged) this.repaint();
    else this.#schedule();
    if (!seeking || !this.#seeking) return;
    const points = scene.drivers.lat_e5.map((lat, i) => ({ lat: lat / 1e5, lng: scene.drivers.lng_e5[i] / 1e5 }))
      .concat(scene.trips.map((trip) => trip.pickup));
    if (points.length > 0) this.#fit(busiestBox(points));
  }

  /** @param {Box} box */
  #fit(box) {
    this.#camera.fit(box);
    this.#moved();
  }

  #moved() {
    this.#seeking = false;
    byId('tip').hidden = true;
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => { this.#refreshScene(); this.#refreshRoads(); this.#refreshSurge(); }, settleMs);
    this.repaint();
  }

  /** @param {number} x @param {number} y */
  #pick(x, y) {
    const tripId = this.#fleet.at(this.#camera, x, y)?.tripId;
    if (this.intercept(this.#camera.pointAt(x, y), Boolean(tripId))) return;
    if (tripId) location.hash = `trips?id=${encodeURIComponent(tripId)}`;
    else this.#hover(x, y);
  }

  /** @param {number} x @param {number} y */
  #hover(x, y) {
    const found = this.#fleet.at(this.#camera, x, y), tip = byId('tip');
    byId('map').style.cursor = found?.tripId ? 'pointer' : '';
    tip.hidden = !found;
    tip.textContent = found?.label ?? '';
    tip.style.left = `${x}px`;
    tip.style.top = `${y}px`;
  }

  #showLayers() {
    /** @param {string} key @param {string} name @param {boolean} checked @param {(on: boolean) => void} set */
    const choice = (key, name, checked, set) => {
      const box = h('input', { type: 'checkbox', 'data-key': key });
      box.checked = checked;
      box.onchange = () => { set(box.checked); this.repaint(); };
      return h('label', {}, box, name);
    };
    show(byId('layer-list'),
      choice('cells', 'Shard cells', this.#showCells, (on) => { this.#showCells = on; }),
      this.#roads.maps.length > 0 && choice('streets', 'Streets', this.#roads.shown, (on) => { this.#roads.shown = on; }),
      this.#surge.cells.length > 0 && choice('surge', 'Surge', this.#surge.shown, (on) => { this.#surge.shown = on; }),
      ...this.#fences.layers.map((layer) =>
        choice(`layer ${layer.layer}`, `${layer.layer} (${count(layer.count)})`, this.#fences.shown(layer), (on) => {
          this.#fences.choices.set(layer.layer, on);
          this.#refreshFences();
        })));
  }

  #schedule() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#paint();
    });
  }

  #paint() {
    if (this.#groundStale) {
      this.#groundStale = false;
      drawGround(this.#cleared(this.#ground), this.#camera, { tiles: this.#tiles, fences: this.#fences, roads: this.#roads, surge: this.#surge, cells: this.#ownedCells() });
      this.#fences.drawNames(this.#cleared(this.#names), this.#camera);
      showScale(this.#camera);
    }
    this.#fleet.draw(this.#cleared(this.#live), this.#camera);
    if (this.#fleet.remaining > 0) this.#schedule();
  }

  /** @param {CanvasRenderingContext2D} g */
  #cleared(g) {
    const width = Math.round(this.#camera.width * devicePixelRatio), height = Math.round(this.#camera.height * devicePixelRatio);
    if (g.canvas.width !== width || g.canvas.height !== height) Object.assign(g.canvas, { width, height });
    g.reset();
    g.scale(devicePixelRatio, devicePixelRatio);
    return g;
  }

  #ownedCells() {
    const cluster = this.#cluster;
    if (!this.#showCells || !this.#scene || !cluster) return [];
    return this.#scene.cells.map((cell) => {
      const index = cluster.nodes.findIndex((node) => node.id === cluster.partitions[cell.partition]?.leader);
      return { ...cell, tone: nodeTone(index), owner: cluster.nodes[index]?.http ?? 'no leader' };
    });
  }
}

/** @param {Scene} scene @param {boolean} wholeWorld */
function showCounts({ counts, drivers, trips, sampled, partial }, wholeWorld) {
  /** @param {string} name @param {number} n @param {string} tone */
  const item = (name, n, tone) => h('div', { 'data-count': tone },
    h('dt', {}, h('i', { class: tone === 'rider' ? 'dot hollow' : 'dot', tone }), name), h('dd', {}, count(n)));
  show(byId('counts'),
    item('Available', counts.available, 'available'), item('Offered', counts.offered, 'offered'), item('On a trip', counts.on_trip, 'on-trip'),
    counts.offline > 0 && item('Offline', counts.offline, 'offline'), item('Riders waiting', counts.waiting, 'rider'));
  show(byId('map-note'),
    wholeWorld && !partial && drivers.ids.length + trips.length === 0 && 'No driver has reported yet. The map will move to the first who does. ',
    partial && 'Some partitions did not answer, so drivers may be missing. ',
    sampled && 'Showing a sample. Zoom in to see everyone.');
}

/** @param {Camera} camera */
function showScale(camera) {
  const metresPerPx = worldM(camera.pointAt(0, camera.height / 2).lat) / camera.scale, metres = roundDown(110 * metresPerPx);
  byId('scale-bar').textContent = distance(metres);
  byId('scale-bar').style.width = `${metres / metresPerPx}px`;
}

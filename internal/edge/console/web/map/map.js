// The live map: it fetches what is in view, answers clicks, and paints when something has changed.
/** @import {Child} from '../lib/dom.js' */
/** @import {Draft, Focus, Found} from './fleet.js' */
/** @import {Point, Profile, Scene, Settings} from '../lib/types.js' */
import { get, pathOf, poll, problemOf } from '../lib/api.js';
import { button, byId, h, show } from '../lib/dom.js';
import { dotted, opener } from '../lib/parts.js';
import { Backdrop } from './backdrop.js';
import { Callout } from './callout.js';
import { boxAround, busiestCrowd, Camera } from './camera.js';
import { Fleet } from './fleet.js';
import { watchGestures } from './gestures.js';
import { mapNote, showCounts, showScale } from './legend.js';

const everyMs = 1000, settleMs = 150;

/** @param {string} id */
const canvas = (id) => /** @type {CanvasRenderingContext2D} */ (/** @type {HTMLCanvasElement} */ (byId(id)).getContext('2d'));

class LiveMap {
  camera = new Camera();
  backdrop = new Backdrop(this.camera, () => this.repaint());
  #fleet = new Fleet(this.backdrop.roads);
  #callout = new Callout();
  #ground = canvas('ground');
  #live = canvas('map');
  /** Until the user moves it, the map looks for somebody to show. After Fit, it was `asked` to. @type {'' | 'unasked' | 'asked'} */
  #seeking = 'unasked';
  #groundStale = true;
  #frame = 0;
  #settling = 0;
  #refreshScene = () => {};
  #refreshRoutes = () => {};
  /** While a form wants a place, every click is its. @type {((point: Point) => void) | null} */
  #picker = null;
  #invitation = '';
  /** Starts a booking at a point. @type {(point: Point) => void} */
  bookFrom = () => {};

  constructor() {
    const camera = this.camera, stage = byId('stage');
    watchGestures(byId('map'), camera, {
      moved: () => this.#moved(), aimed: (x, y, reachPx) => this.#aim(x, y, reachPx),
      hovered: (x, y, reachPx) => this.#hover(x, y, reachPx), stepped: (by) => this.#select(this.#fleet.next(camera, by)),
    });
    byId('map').onpointerleave = () => { if (!this.#callout.pinned) this.#callout.close(); };
    byId('zoom-in').onclick = () => { camera.zoomBy(1); this.#moved(); };
    byId('zoom-out').onclick = () => { camera.zoomBy(-1); this.#moved(); };
    byId('fit').onclick = () => { this.#seeking = 'asked'; this.#refreshScene(); };
    addEventListener('hashchange', () => this.#callout.pinned && !this.#invitation && this.dismiss());
    let left = 0, windowWidth = 0;
    new ResizeObserver(([{ contentRect: { width, height } }]) => {
      if (width < 2 || height < 2) return; // it is hidden
      // A pane that opens on the right must not move the streets under the pointer.
      if (stage.offsetLeft === left && innerWidth === windowWidth) camera.pan((camera.width - width) / 2, 0);
      [left, windowWidth, camera.width, camera.height] = [stage.offsetLeft, innerWidth, width, height];
      this.#groundStale = true;
      this.#paint();
    }).observe(stage);
  }

  /** Starts fetching. @param {Settings} settings */
  start(settings) {
    this.#refreshScene = poll(everyMs, () => this.#fetchScene(), { failed: (problem) => mapNote(`The cars may have moved: ${problem.message}. Trying again.`) });
    this.#refreshRoutes = poll(everyMs, async () => { if (await this.backdrop.roads.refreshRoutes(this.#fleet.routed())) this.#schedule(); });
    this.backdrop.start(settings, () => this.#seeking && this.#refreshScene());
  }

  /** Marks the open trip. @param {Focus | null} focus */
  setFocus(focus) {
    const opened = focus && focus.trip.id !== this.#fleet.focus?.trip.id;
    this.#fleet.focus = focus;
    if (opened) {
      this.reveal([focus.trip.pickup, ...focus.trip.stops, focus.trip.dropoff]);
      this.#refreshRoutes();
    }
    this.#schedule();
  }

  /** Marks the trip that a form describes. @param {Draft | null} draft */
  setDraft(draft) {
    this.#fleet.draft = draft;
    this.#schedule();
  }

  /** Rings a driver's car, or with '' none. @param {string} id */
  setDriver(id) {
    this.#fleet.selected = id;
    this.#schedule();
  }

  /** @param {((point: Point) => void) | null} picker */
  setPicker(picker, hint = this.#invitation) {
    this.#picker = picker;
    byId('map').classList.toggle('picking', Boolean(picker));
    show(byId('hint'), hint);
  }

  /** From now on, any click starts a booking. @param {string} invitation */
  invite(invitation) {
    this.#invitation = invitation;
    if (!this.#picker) this.setPicker(null);
  }

  /** Brings some points into view, unless they are or it is to close in on them. @param {Point[]} points */
  reveal(points, closely = false) {
    if (!closely && !this.#seeking && points.every((point) => this.camera.sees(point))) return;
    if (points.length === 1 && this.camera.zoom > 11) this.camera.lookAt(points[0]);
    else this.camera.fit(boxAround(points));
    this.#moved();
  }

  /** @returns {boolean} whether there was a callout to close */
  dismiss() {
    const was = this.#callout.pinned;
    this.#callout.close();
    this.setDriver('');
    return was;
  }

  repaint() {
    this.#groundStale = true;
    this.#schedule();
  }

  async #fetchScene() {
    const seeking = this.#seeking;
    /** @type {Scene} */
    const scene = await get('v1/console/map', seeking ? {} : this.camera.box());
    this.#fleet.take(scene);
    this.backdrop.setCells({ cells: scene.cells });
    showCounts(scene);
    this.#schedule();
    if (seeking) await this.#seek(scene, seeking === 'asked');
  }

  /** Goes to the largest crowd or, until there is one, to the city. @param {Scene} scene @param {boolean} asked */
  async #seek({ drivers, trips }, asked) {
    const points = drivers.lat_e5.map((lat, i) => ({ lat: lat / 1e5, lng: drivers.lng_e5[i] / 1e5 })).concat(trips.map((trip) => trip.pickup));
    const box = points.length > 0 ? boxAround(busiestCrowd(points), 0.01) : await this.backdrop.city(asked);
    if (!this.#seeking || this.camera.width === 0) return;
    const before = JSON.stringify(this.camera);
    if (box) this.camera.fit(box);
    if (points.length > 0 || before !== JSON.stringify(this.camera)) this.#moved();
    if (points.length === 0 && (asked || this.#seeking !== 'asked')) this.#seeking = 'unasked';
  }

  #moved() {
    this.#seeking = '';
    if (!this.#callout.pinned) this.#callout.close();
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => { this.#refreshScene(); this.backdrop.viewChanged(); }, settleMs);
    this.repaint();
  }

  /** A click never opens a trip by itself, since a car may just have driven under it. @param {number} x @param {number} y @param {number} reachPx */
  #aim(x, y, reachPx) {
    const point = this.camera.pointAt(x, y), found = this.#fleet.at(this.camera, x, y, reachPx);
    return () => {
      const dismissed = this.dismiss();
      if (this.#picker) return this.#picker(point);
      if (this.#invitation) this.bookFrom(point);
      if (found) this.#select(found);
      else if (!dismissed && !this.#invitation) this.#point(() => this.camera.screen(point), true, this.#bookButton(point));
    };
  }

  /** @param {Point} point */
  #bookButton(point) { return button('Book from here', { class: 'link' }, () => { this.dismiss(); this.bookFrom(point); }); }

  /** @param {Found | null} found */
  async #select(found) {
    if (!found) return;
    this.setDriver(found.driverId ?? '');
    const { anchor, label, driverId, tripId } = found;
    const name = (given = '') => this.#point(anchor, true,
      h('b', {}, dotted(given, label)), h('p', {}, opener('driver', driverId, 'Open driver'), opener('id', tripId, 'Open trip')));
    name();
    /** @type {Profile | null} */
    const profile = driverId ? await get(`${pathOf('drivers', driverId)}/profile`).catch((error) => problemOf(error) && null) : null; // the id will do
    if (profile && this.#callout.pinned && this.#fleet.selected === driverId) name(profile.name);
  }

  /** @param {number} x @param {number} y @param {number} reachPx */
  #hover(x, y, reachPx) {
    if (this.#callout.pinned) return;
    const found = this.#fleet.at(this.camera, x, y, reachPx);
    if (found) this.#point(found.anchor, false, found.label);
    else this.#callout.close();
  }

  /** @param {() => number[] | null} anchor @param {boolean} pinned @param {Child[]} content */
  #point(anchor, pinned, ...content) {
    this.#callout.open(anchor, pinned, ...content);
    this.#callout.place(this.camera);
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
      this.backdrop.draw(this.#cleared(this.#ground));
      showScale(this.camera);
    }
    this.#fleet.draw(this.#cleared(this.#live), this.camera);
    this.#callout.place(this.camera);
    if (this.#fleet.remaining > 0) this.#schedule();
  }

  /** @param {CanvasRenderingContext2D} g */
  #cleared(g) {
    const width = Math.round(this.camera.width * devicePixelRatio), height = Math.round(this.camera.height * devicePixelRatio);
    if (g.canvas.width !== width || g.canvas.height !== height) Object.assign(g.canvas, { width, height });
    g.reset();
    g.scale(devicePixelRatio, devicePixelRatio);
    return g;
  }
}

export const map = new LiveMap();

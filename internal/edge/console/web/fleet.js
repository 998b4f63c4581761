// @ts-check
// The map's live canvas: drivers, gliding between reports, and their trips.
/** @import {Camera} from './camera.js' */
/** @import {MapTrip, Point, Scene} from './types.js' */
import { worldX, worldY } from './camera.js';
import { Crowd } from './crowd.js';
import { colour } from './theme.js';

/** By the letter that the API gives a status, in the order of drawing. */
const statuses = {
  x: { tone: 'offline', name: 'offline' }, a: { tone: 'available', name: 'available' },
  t: { tone: 'on-trip', name: 'on a trip' }, o: { tone: 'offered', name: 'offered a trip' },
};
const glideMs = matchMedia('(prefers-reduced-motion: reduce)').matches ? 1 : 1100;
/** Past this many, drivers are plain squares. */
const maxDetailed = 1500;
/** Past this many, trips' lines would hide the map. */
const maxLines = 400;
const reachPx = 9;

/** @typedef {{id: string, status: keyof statuses, x: number, y: number, dx: number, dy: number, heading?: number}} Car */
/** @typedef {{trip: MapTrip, trail: Point[]}} Focus */

/** @param {MapTrip} trip */
const nextStop = (trip) => (trip.status === 'in_progress' ? trip.dropoff : trip.pickup);

export class Fleet {
  /** Each is at (x, y) once it has covered (dx, dy). @type {Map<string, Car>} */
  #cars = new Map();
  /** @type {Partial<Record<string, Car[]>>} */
  #byStatus = {};
  /** @type {MapTrip[]} */
  #trips = [];
  #takenAt = 0;
  #crowd = new Crowd();
  /** The trip that is open in the panel. @type {Focus | null} */
  focus = null;
  /** A pickup that is being chosen. @type {Point | null} */
  pin = null;
  #routes;

  /** @param {Map<string, Point[]>} routes by trip, which someone else fetches */
  constructor(routes) { this.#routes = routes; }

  /** The trips whose routes would be drawn. */
  routed() {
    const onBoard = this.#trips.length <= maxLines ? this.#trips.filter((trip) => trip.status === 'in_progress') : [];
    return this.focus ? [this.focus.trip, ...onBoard] : onBoard;
  }

  /** The share of the glide still to go. */
  get remaining() { return Math.max(1 - (performance.now() - this.#takenAt) / glideMs, 0); }

  /** @param {Scene} scene */
  take({ drivers, trips }) {
    const before = this.#cars, remaining = this.remaining;
    let moving = false;
    this.#cars = new Map();
    drivers.ids.forEach((id, i) => {
      const x = worldX(drivers.lng_e5[i] / 1e5), y = worldY(drivers.lat_e5[i] / 1e5), old = before.get(id);
      const dx = old ? x - old.x + old.dx * remaining : 0, dy = old ? y - old.y + old.dy * remaining : 0;
      const heading = old && (x !== old.x || y !== old.y) ? Math.atan2(dy, dx) : old?.heading;
      moving ||= dx !== 0 || dy !== 0;
      this.#cars.set(id, { id, status: /** @type {keyof statuses} */ (drivers.statuses[i]), x, y, dx, dy, heading });
    });
    this.#byStatus = Object.groupBy(this.#cars.values(), (car) => car.status);
    this.#trips = trips;
    this.#takenAt = moving ? performance.now() : -Infinity;
  }

  /** @param {Camera} camera @param {Car} car @param {number} remaining @returns {[number, number]} */
  #place(camera, car, remaining) {
    return [camera.screenX(car.x - car.dx * remaining), camera.screenY(car.y - car.dy * remaining)];
  }

  /**
   * The driver or waiting rider at a pixel.
   * @param {Camera} camera @param {number} px @param {number} py
   * @returns {{label: string, tripId?: string} | null}
   */
  at(camera, px, py) {
    const remaining = this.remaining;
    let nearestPx = reachPx, found = null;
    /** @param {number[]} place */
    const isNearest = ([x, y]) => {
      const awayPx = Math.hypot(x - px, y - py);
      return awayPx < nearestPx && (nearestPx = awayPx) >= 0;
    };
    for (const trip of this.#trips) {
      if (trip.status !== 'in_progress' && isNearest(camera.screen(trip.pickup))) found = { label: 'A waiting rider', tripId: trip.id };
    }
    for (const car of this.#cars.values()) {
      if (!isNearest(this.#place(camera, car, remaining))) continue;
      found = { label: `${car.id} · ${statuses[car.status].name}`, tripId: this.#trips.find((trip) => trip.driver_id === car.id)?.id };
    }
    return found;
  }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera */
  draw(g, camera) {
    const remaining = this.remaining;
    g.lineCap = g.lineJoin = 'round';
    if (this.#trips.length <= maxLines) this.#drawLines(g, camera, remaining);
    if (this.#cars.size > maxDetailed) this.#drawCrowd(g, camera, remaining);
    else this.#drawCars(g, camera, remaining);
    const riderPx = this.#trips.length > maxLines ? 2.5 : Math.min(Math.max(camera.zoom - 9, 2), 4);
    for (const trip of this.#trips) {
      if (trip.status !== 'in_progress') disc(g, camera.screen(trip.pickup), riderPx, 'paper', 'rider', riderPx / 2);
    }
    if (this.focus) this.#drawFocus(g, camera, this.focus, remaining);
    if (this.pin) disc(g, camera.screen(this.pin), 7, 'paper', 'rider', 4);
  }

  /** From each car to its next stop, along the route once a rider is on board. @param {CanvasRenderingContext2D} g @param {Camera} camera @param {number} remaining */
  #drawLines(g, camera, remaining) {
    for (const trip of this.#trips) {
      const car = this.#cars.get(trip.driver_id ?? ''), onBoard = trip.status === 'in_progress';
      if (!car) continue;
      const at = this.#place(camera, car, remaining), route = onBoard ? ahead(this.#route(camera, trip), at) : [];
      g.globalAlpha = onBoard ? (this.focus ? 0.06 : 0.16) * (route.length > 0 ? 2 : 1) : 0.7;
      line(g, [at, ...route, camera.screen(nextStop(trip))], onBoard ? 'on-trip' : 'rider', onBoard && route.length === 0 ? 1 : 1.5);
    }
    g.globalAlpha = 1;
  }

  /** @param {Camera} camera @param {MapTrip} trip */
  #route(camera, trip) { return (this.#routes.get(trip.id) ?? []).map((p) => camera.screen(p)); }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera @param {number} remaining */
  #drawCrowd(g, camera, remaining) {
    const size = this.#cars.size > 8000 ? 2 : 3;
    this.#crowd.clear(camera.width, camera.height);
    for (const [letter, { tone }] of Object.entries(statuses)) {
      this.#crowd.setTone(tone);
      for (const car of this.#byStatus[letter] ?? []) {
        this.#crowd.dot(camera.screenX(car.x - car.dx * remaining), camera.screenY(car.y - car.dy * remaining), size);
      }
    }
    this.#crowd.paint(g);
  }

  /** A car on a trip is an arrow, so that colour alone does not tell. @param {CanvasRenderingContext2D} g @param {Camera} camera @param {number} remaining */
  #drawCars(g, camera, remaining) {
    const r = Math.min(Math.max((camera.zoom - 7) * 0.7, 2), 6);
    g.strokeStyle = colour('paper');
    g.lineWidth = r * 0.6;
    for (const [letter, { tone }] of Object.entries(statuses)) {
      g.fillStyle = colour(tone);
      for (const car of this.#byStatus[letter] ?? []) {
        const [x, y] = this.#place(camera, car, remaining);
        g.beginPath();
        if (letter === 't' && car.heading !== undefined) {
          for (const [turn, length] of [[0, 1.7], [2.4, 1.5], [Math.PI, 0.5], [-2.4, 1.5]]) {
            g.lineTo(x + r * length * Math.cos(car.heading + turn), y + r * length * Math.sin(car.heading + turn));
          }
          g.closePath();
        } else {
          g.arc(x, y, r * 0.9, 0, 2 * Math.PI);
        }
        g.stroke();
        g.fill();
      }
    }
  }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera @param {Focus} focus @param {number} remaining */
  #drawFocus(g, camera, { trip, trail }, remaining) {
    const pickup = camera.screen(trip.pickup), dropoff = camera.screen(trip.dropoff), driven = trail.map((p) => camera.screen(p));
    const car = this.#trips.some((t) => t.id === trip.id) && this.#cars.get(trip.driver_id ?? '');
    const route = this.#route(camera, trip);
    line(g, route, 'accent', 4);
    g.setLineDash([0.5, 6]);
    for (const gap of route.length > 0 ? [[pickup, route[0]], [route[route.length - 1], dropoff]] : [[pickup, dropoff]]) line(g, gap, 'ink', 2);
    g.setLineDash([]);
    // The trail's newest point is ahead of the gliding car.
    if (car && trip.status === 'in_progress') driven.splice(-2, 2, this.#place(camera, car, remaining));
    line(g, driven, 'paper', 7);
    line(g, driven, 'ink', 3.5);
    disc(g, pickup, 7, 'paper', 'rider', 4);
    disc(g, dropoff, 7, 'ink', 'paper', 3);
    if (car) disc(g, this.#place(camera, car, remaining), 8, statuses[car.status].tone, 'paper', 3);
  }
}

/** The points of a route after the one nearest to a car. @param {number[][]} route @param {number[]} car */
function ahead(route, [x, y]) {
  const away = route.map(([px, py]) => Math.hypot(px - x, py - y));
  return route.slice(away.indexOf(Math.min(...away)) + 1);
}

/** @param {CanvasRenderingContext2D} g @param {number[][]} points @param {string} tone @param {number} width */
function line(g, points, tone, width) {
  g.beginPath();
  for (const [x, y] of points) g.lineTo(x, y);
  g.strokeStyle = colour(tone);
  g.lineWidth = width;
  g.stroke();
}

/** @param {CanvasRenderingContext2D} g @param {number[]} at @param {number} r @param {string} inside @param {string} rim @param {number} rimWidth */
function disc(g, [x, y], r, inside, rim, rimWidth) {
  g.beginPath();
  g.arc(x, y, r, 0, 2 * Math.PI);
  g.fillStyle = colour(inside);
  g.strokeStyle = colour(rim);
  g.lineWidth = rimWidth;
  g.fill();
  g.stroke();
}

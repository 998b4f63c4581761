// The map's live canvas: drivers, gliding between reports, and their trips.
/** @import {Camera} from './camera.js' */
/** @import {Roads} from './roads.js' */
/** @import {MapTrip, Point, Scene, Trip} from '../lib/types.js' */
import { colour } from '../lib/theme.js';
import { worldX, worldY } from './camera.js';
import { Crowd } from './crowd.js';
import { disc, drawPins, drawRoute, line } from './marks.js';

/** By the letter that the API gives a status, in the order of drawing. */
const statuses = {
  x: { tone: 'offline', name: 'offline' }, a: { tone: 'available', name: 'available' },
  t: { tone: 'on-trip', name: 'on a trip' }, o: { tone: 'offered', name: 'offered a trip' },
};
const glideMs = matchMedia('(prefers-reduced-motion: reduce)').matches ? 1 : 1100;
/** Past this many, drivers are plain squares, which move too little to glide. */
const maxDetailed = 1500;
/** Past this many, trips' lines would hide the map. */
const maxLines = 400;

/** @typedef {{id: string, status: keyof typeof statuses, x: number, y: number, dx: number, dy: number, heading?: number}} Car */
/** @typedef {{trip: Trip, trail: Point[]}} Focus */
/** @typedef {{waypoints: (Point | null)[], route: Point[]}} Draft */
/** A driver or a waiting rider, and the pixel where it is now. @typedef {{label: string, driverId?: string, tripId?: string, anchor: () => number[] | null}} Found */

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
  /** The trip that is being booked or edited. @type {Draft | null} */
  draft = null;
  /** The id of the driver who is ringed. */
  selected = '';
  #roads;

  /** @param {Roads} roads has the trips' routes */
  constructor(roads) { this.#roads = roads; }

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
      this.#cars.set(id, { id, status: /** @type {keyof typeof statuses} */ (drivers.statuses[i]), x, y, dx, dy, heading });
    });
    this.#byStatus = Object.groupBy(this.#cars.values(), (car) => car.status);
    this.#trips = trips;
    this.#takenAt = moving && this.#cars.size <= maxDetailed ? performance.now() : -Infinity;
  }

  /** @param {Camera} camera @param {Car} car @param {number} remaining @returns {[number, number]} */
  #place(camera, car, remaining) {
    return [camera.screenX(car.x - car.dx * remaining), camera.screenY(car.y - car.dy * remaining)];
  }

  /** @param {Camera} camera @param {Car} car @returns {Found} */
  #describe(camera, { id, status }) {
    const anchor = () => {
      const car = this.#cars.get(id);
      return car ? this.#place(camera, car, this.remaining) : null;
    };
    return { label: `${id} · ${statuses[status].name}`, driverId: id, tripId: this.#trips.find((trip) => trip.driver_id === id)?.id, anchor };
  }

  /** The driver or waiting rider nearest to a pixel. @param {Camera} camera @param {number} px @param {number} py @param {number} reachPx @returns {Found | null} */
  at(camera, px, py, reachPx) {
    const remaining = this.remaining;
    let least = reachPx ** 2, nearest = null;
    for (const car of this.#cars.values()) {
      const away = (camera.screenX(car.x - car.dx * remaining) - px) ** 2 + (camera.screenY(car.y - car.dy * remaining) - py) ** 2;
      if (away < least) [least, nearest] = [away, car];
    }
    let found = nearest && this.#describe(camera, nearest);
    for (const trip of this.#trips) {
      const [x, y] = camera.screen(trip.pickup), away = (x - px) ** 2 + (y - py) ** 2;
      if (trip.status !== 'in_progress' && away < least) [least, found] = [away, { label: 'A waiting rider', tripId: trip.id, anchor: () => camera.screen(trip.pickup) }];
    }
    return found;
  }

  /** The driver so many places from the selected one, in order of distance from the centre. @param {Camera} camera @param {number} by */
  next(camera, by) {
    /** @param {Car} car */
    const away = (car) => (car.x - camera.x) ** 2 + (car.y - camera.y) ** 2;
    const cars = [...this.#cars.values()].sort((a, b) => away(a) - away(b)), at = cars.findIndex((car) => car.id === this.selected);
    const car = cars.at(at < 0 ? 0 : (at + by) % cars.length);
    return car ? this.#describe(camera, car) : null;
  }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera */
  draw(g, camera) {
    const remaining = this.remaining;
    g.lineCap = g.lineJoin = 'round';
    if (this.#trips.length <= maxLines) this.#drawLines(g, camera, remaining);
    const open = this.focus?.trip, marked = this.draft ?? (open && { waypoints: [open.pickup, ...open.stops, open.dropoff], route: this.#roads.routeOf(open) });
    const pins = marked?.waypoints.map((p) => p && camera.screen(p)) ?? [];
    drawRoute(g, pins, marked?.route.map((p) => camera.screen(p)) ?? []);
    if (this.#cars.size > maxDetailed) this.#drawCrowd(g, camera, remaining);
    else this.#drawCars(g, camera, remaining);
    const riderPx = this.#trips.length > maxLines ? 2.5 : Math.min(Math.max(camera.zoom - 9, 2), 4);
    for (const trip of this.#trips) {
      if (trip.status !== 'in_progress') disc(g, camera.screen(trip.pickup), riderPx, 'paper', 'rider', riderPx / 2);
    }
    const selected = this.#cars.get(this.selected);
    if (selected) disc(g, this.#place(camera, selected, remaining), 8, statuses[selected.status].tone, 'ink', 2.5);
    if (this.focus && !this.draft) this.#drawFocus(g, camera, this.focus, remaining);
    drawPins(g, pins);
  }

  /** From each car to its next stop, along the route once a rider is on board. @param {CanvasRenderingContext2D} g @param {Camera} camera @param {number} remaining */
  #drawLines(g, camera, remaining) {
    for (const trip of this.#trips) {
      const car = this.#cars.get(trip.driver_id ?? ''), onBoard = trip.status === 'in_progress';
      if (!car) continue;
      const at = this.#place(camera, car, remaining), route = onBoard ? ahead(this.#route(camera, trip), at) : [];
      g.globalAlpha = onBoard ? (this.focus || this.draft ? 0.04 : 0.1) * (route.length > 0 ? 2 : 1) : 0.7;
      line(g, [at, ...route, camera.screen(nextStop(trip))], onBoard ? 'on-trip' : 'rider', onBoard && route.length === 0 ? 1 : 1.5);
    }
    g.globalAlpha = 1;
  }

  /** @param {Camera} camera @param {MapTrip} trip */
  #route(camera, trip) { return this.#roads.routeOf(trip).map((p) => camera.screen(p)); }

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
    const driven = trail.map((p) => camera.screen(p));
    const car = this.#trips.some((t) => t.id === trip.id) && this.#cars.get(trip.driver_id ?? '');
    // The trail's newest point is ahead of the gliding car.
    if (car && trip.status === 'in_progress') driven.splice(-2, 2, this.#place(camera, car, remaining));
    line(g, driven, 'paper', 7);
    line(g, driven, 'ink', 3.5);
    if (car) disc(g, this.#place(camera, car, remaining), 8, statuses[car.status].tone, 'paper', 3);
  }
}

/** The points of a route after the one nearest to a car. @param {number[][]} route @param {number[]} car */
function ahead(route, [x, y]) {
  const away = route.map(([px, py]) => Math.hypot(px - x, py - y));
  return route.slice(away.indexOf(Math.min(...away)) + 1);
}

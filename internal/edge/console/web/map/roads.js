// The loaded street maps: fetching the streets in view and the routes of trips, and drawing the streets.
/** @import {Camera} from './camera.js' */
/** @import {Labels} from './labels.js' */
/** @import {Box, MapTrip, Point, Route, StreetClass, StreetMap} from '../lib/types.js' */
import { get, pathOf, problemOf } from '../lib/api.js';
import { colour, font } from '../lib/theme.js';
import { worldM, worldX, worldY } from './camera.js';

/** How wide a road of each class is drawn, in metres and at least in pixels. @type {Record<string, number[]>} */
const widths = {
  motorway: [22, 2.2], trunk: [20, 2], primary: [17, 1.7], secondary: [14, 1.4], tertiary: [12, 1.1], residential: [9, 0.8], service: [5, 0.5],
};
/** Streets are fetched this share of the view beyond each side, so that a short pan needs none. */
const margin = 0.25;
const routesAtOnce = 12;
/** Main roads are named from the first zoom on, and all from the second. A name is repeated only this far off. */
const nameZooms = [13.6, 14.8], repeatPx = 360;

/** An edit may change a route. @param {MapTrip} trip */
const routeKey = ({ id, version, dropoff }) => `${id} ${version} ${dropoff.lat} ${dropoff.lng}`;

/** @param {Route} route @returns {Point[]} */
export const pointsOf = (route) => route.geometry.coordinates.map(([lng, lat]) => ({ lat, lng }));

/** @param {number[]} steps @returns {number[]} alternating world x and y */
function project(steps) {
  const line = [];
  for (let i = 0, lat = 0, lng = 0; i < steps.length; i += 2) line.push(worldX((lng += steps[i + 1]) / 1e5), worldY((lat += steps[i]) / 1e5));
  return line;
}

/** @param {Box} box @returns {Box} */
function widened({ south, west, north, east }) {
  const lat = (north - south) * margin, lng = (east - west) * margin;
  return { south: Math.max(south - lat, -90), west: Math.max(west - lng, -180), north: Math.min(north + lat, 90), east: Math.min(east + lng, 180) };
}

/** @param {Box} outer @param {Box} inner */
const holds = (outer, inner) => outer.south <= inner.south && outer.west <= inner.west && outer.north >= inner.north && outer.east >= inner.east;

export class Roads {
  /** @type {StreetMap[]} */
  maps = [];
  shown = true;
  /** Empty for a trip that has none. @type {Map<string, Point[]>} */
  #routes = new Map();
  /** Least first. @type {{name: string, lines: number[][], names: string[]}[]} */
  #classes = [];
  /** What the streets were fetched for. @type {{box: Box, zoom: number} | null} */
  #fetched = null;

  /** @returns {Promise<boolean>} whether the maps have changed */
  async refreshMaps() {
    /** @type {{maps: StreetMap[]}} */
    const { maps } = await get('v1/roads');
    if (JSON.stringify(maps) === JSON.stringify(this.maps)) return false;
    this.maps = maps;
    this.#classes = [];
    this.#fetched = null;
    this.#routes.clear();
    return true;
  }

  /** @param {Camera} camera @returns {Promise<boolean>} whether any were fetched */
  async refreshStreets(camera) {
    const seen = camera.box(), zoom = camera.zoom, last = this.#fetched, maps = this.maps;
    if (!this.shown || maps.length === 0 || last && holds(last.box, seen) && Math.abs(zoom - last.zoom) < 0.5) return false;
    const box = widened(seen);
    /** @type {{classes: StreetClass[]}} */
    const { classes } = await get('v1/console/streets', box);
    if (maps !== this.maps) return false;
    this.#classes = classes.map((c) => ({ name: c.class, lines: c.lines.map(project), names: c.names })).reverse();
    this.#fetched = { box, zoom };
    return true;
  }

  /** @param {MapTrip} trip */
  routeOf(trip) { return this.#routes.get(routeKey(trip)) ?? []; }

  /** Fetches a few of the routes that are missing, and forgets those of other trips. @param {MapTrip[]} trips @returns {Promise<boolean>} whether any were */
  async refreshRoutes(trips) {
    const wanted = new Map(this.maps.length > 0 ? trips.map((trip) => [routeKey(trip), trip.id]) : []);
    for (const key of this.#routes.keys()) if (!wanted.has(key)) this.#routes.delete(key);
    const missing = [...wanted].filter(([key]) => !this.#routes.has(key)).slice(0, routesAtOnce);
    await Promise.all(missing.map(async ([key, id]) => {
      try {
        this.#routes.set(key, pointsOf(await get(`${pathOf('trips', id)}/route`)));
      } catch (error) {
        if (problemOf(error).refused) this.#routes.set(key, []);
      }
    }));
    return missing.length > 0;
  }

  /** Writes each name along a straight piece of its street. @param {CanvasRenderingContext2D} g @param {Camera} camera @param {Labels} labels */
  drawNames(g, camera, labels) {
    if (!this.shown) return;
    Object.assign(g, { font: font(450, 10), letterSpacing: '0px' });
    /** @type {Map<string, number[][]>} */
    const written = new Map();
    for (const { name: kind, lines, names } of this.#classes.toReversed()) {
      if (camera.zoom < nameZooms[widths[kind][0] < widths.secondary[0] ? 1 : 0]) continue;
      names.forEach((name, i) => {
        const at = 2 * Math.floor((lines[i].length - 2) / 4), [x0, y0, x1, y1] = lines[i].slice(at, at + 4);
        const x = camera.screenX((x0 + x1) / 2), y = camera.screenY((y0 + y1) / 2), others = written.get(name) ?? [];
        if (!name || Math.hypot(x1 - x0, y1 - y0) * camera.scale < 12 || others.some(([ox, oy]) => Math.hypot(ox - x, oy - y) < repeatPx)) return;
        if (labels.write([name], x, y, Math.atan((y1 - y0) / (x1 - x0)))) written.set(name, [...others, [x, y]]);
      });
    }
  }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera @returns {boolean} whether there were any */
  draw(g, camera) {
    if (!this.shown) return false;
    const pxPerM = camera.scale / worldM(camera.centre.lat);
    g.save();
    Object.assign(g, { lineCap: 'round', lineJoin: 'round' });
    for (const { name, lines } of this.#classes) {
      g.beginPath();
      for (const line of lines) {
        g.moveTo(camera.screenX(line[0]), camera.screenY(line[1]));
        for (let i = 2; i < line.length; i += 2) g.lineTo(camera.screenX(line[i]), camera.screenY(line[i + 1]));
      }
      g.strokeStyle = colour(name === 'motorway' || name === 'trunk' ? 'highways' : 'streets');
      g.lineWidth = Math.max(widths[name][0] * pxPerM, widths[name][1]);
      g.stroke();
    }
    g.restore();
    return this.#classes.length > 0;
  }
}

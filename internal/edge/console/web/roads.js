// @ts-check
// The loaded street maps: fetching the streets in view and the routes of trips, and drawing the streets.
/** @import {Camera} from './camera.js' */
/** @import {Box, MapTrip, Point, Route, StreetClass, StreetMap} from './types.js' */
import { get, Problem, tripPath } from './api.js';
import { worldM, worldX, worldY } from './camera.js';
import { colour } from './theme.js';

/** How wide a road of each class is drawn, in metres and at least in pixels. @type {Record<string, number[]>} */
const widths = {
  motorway: [22, 2.2], trunk: [20, 2], primary: [17, 1.7], secondary: [14, 1.4], tertiary: [12, 1.1], residential: [9, 0.8], service: [5, 0.5],
};
/** Streets are fetched this share of the view beyond each side, so that a short pan needs none. */
const margin = 0.25;
const routesAtOnce = 12;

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
  /** By trip; empty for one that has none. @type {Map<string, Point[]>} */
  routes = new Map();
  /** Least first. @type {{name: string, lines: number[][]}[]} */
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
    this.routes.clear();
    return true;
  }

  /** @param {Camera} camera @returns {Promise<boolean>} whether any were fetched */
  async refreshStreets(camera) {
    const seen = camera.box(), zoom = camera.zoom, last = this.#fetched, maps = this.maps;
    if (!this.shown || maps.length === 0 || last && holds(last.box, seen) && zoom - last.zoom < 0.5) return false;
    const box = widened(seen);
    /** @type {{classes: StreetClass[]}} */
    const { classes } = await get('v1/console/streets', box);
    if (maps !== this.maps) return false;
    this.#classes = classes.map((c) => ({ name: c.class, lines: c.lines.map(project) })).reverse();
    this.#fetched = { box, zoom };
    return true;
  }

  /** Fetches a few of the routes that are missing, and forgets those of other trips. @param {MapTrip[]} trips */
  async refreshRoutes(trips) {
    const ids = new Set(this.maps.length > 0 ? trips.map((trip) => trip.id) : []);
    for (const id of this.routes.keys()) if (!ids.has(id)) this.routes.delete(id);
    await Promise.all([...ids].filter((id) => !this.routes.has(id)).slice(0, routesAtOnce).map(async (id) => {
      try {
        /** @type {Route} */
        const { geometry } = await get(`${tripPath(id)}/route`);
        this.routes.set(id, geometry.coordinates.map(([lng, lat]) => ({ lat, lng })));
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        if (error.refused) this.routes.set(id, []);
      }
    }));
  }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera @returns {boolean} whether there were any */
  draw(g, camera) {
    if (!this.shown) return false;
    const pxPerM = camera.scale / worldM(camera.pointAt(0, camera.height / 2).lat);
    g.save();
    Object.assign(g, { strokeStyle: colour('streets'), lineCap: 'round', lineJoin: 'round' });
    for (const { name, lines } of this.#classes) {
      g.beginPath();
      for (const line of lines) {
        g.moveTo(camera.screenX(line[0]), camera.screenY(line[1]));
        for (let i = 2; i < line.length; i += 2) g.lineTo(camera.screenX(line[i]), camera.screenY(line[i + 1]));
      }
      g.lineWidth = Math.max(widths[name][0] * pxPerM, widths[name][1]);
      g.stroke();
    }
    g.restore();
    return this.#classes.length > 0;
  }
}

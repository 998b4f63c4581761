// @ts-check
// Layers of fences: fetching them, and drawing them as outlines or as scenery.
/** @import {Camera} from './camera.js' */
/** @import {Feature, Layer} from './types.js' */
import { call, get } from './api.js';
import { worldM, worldX, worldY } from './camera.js';
import { colour, font } from './theme.js';

/** Layers of these names are painted in the colour of that name, in this order. */
const scenery = ['streets', 'parks', 'water'];
/** A larger layer is fetched only when asked for. */
const maxUnasked = 5000;
const downloadMs = 120_000;

/** @typedef {{name: string, rings: number[][], left: number, top: number, right: number, bottom: number}} Shape */

/** @param {Feature} feature @returns {Shape} with rings of alternating world x and y */
function shapeOf({ properties, geometry }) {
  const rings = geometry.type === 'Point'
    ? [circle(geometry.coordinates, properties.radius_m ?? 0)]
    : (geometry.type === 'Polygon' ? geometry.coordinates : geometry.coordinates.flat()).map(project);
  const shape = { name: properties.name ?? '', rings, left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  for (const ring of rings) {
    for (let i = 0; i < ring.length; i += 2) {
      shape.left = Math.min(shape.left, ring[i]);
      shape.right = Math.max(shape.right, ring[i]);
      shape.top = Math.min(shape.top, ring[i + 1]);
      shape.bottom = Math.max(shape.bottom, ring[i + 1]);
    }
  }
  return shape;
}

/** @param {number[]} centre @param {number} radiusM */
function circle([lng, lat], radiusM) {
  const sides = 64, r = radiusM / worldM(lat);
  return Array.from({ length: sides }, (_, i) => 2 * Math.PI * i / sides)
    .flatMap((angle) => [worldX(lng) + r * Math.cos(angle), worldY(lat) + r * Math.sin(angle)]);
}

/** An edge across the antimeridian runs on past the map's side. @param {number[][]} ring */
function project(ring) {
  let turns = 0;
  return ring.flatMap(([lng, lat], i) => {
    const step = lng - ring[Math.max(i - 1, 0)][0];
    if (Math.abs(step) > 180 && Math.abs(step) < 360) turns -= Math.sign(step);
    return [worldX(lng) + turns, worldY(lat)];
  });
}

/** @param {CanvasRenderingContext2D} g @param {Camera} camera @param {Shape} shape */
function trace(g, camera, shape) {
  g.beginPath();
  for (const ring of shape.rings) {
    let lastX = camera.screenX(ring[0]), lastY = camera.screenY(ring[1]);
    g.moveTo(lastX, lastY);
    for (let i = 2; i < ring.length; i += 2) {
      const x = camera.screenX(ring[i]), y = camera.screenY(ring[i + 1]);
      if (ring.length < 20 || Math.abs(x - lastX) + Math.abs(y - lastY) > 1) g.lineTo(lastX = x, lastY = y);
    }
    g.closePath();
  }
}

export class Fences {
  /** @type {Layer[]} */
  layers = [];
  /** What the user has ticked or unticked. @type {Map<string, boolean>} */
  choices = new Map();
  /** @type {Map<string, {version: number, shapes: Shape[]}>} */
  #loaded = new Map();

  /** @param {Layer} layer */
  shown(layer) { return this.choices.get(layer.layer) ?? layer.count <= maxUnasked; }

  /** Fetches the shown layers that have changed. */
  async refresh() {
    ({ layers: this.layers } = await /** @type {Promise<{layers: Layer[]}>} */ (get('v1/fences')));
    await Promise.all(this.layers.map(async (layer) => {
      if (!this.shown(layer) || this.#loaded.get(layer.layer)?.version === layer.version) return;
      /** @type {{version: number, features: Feature[]}} */
      const file = await call('GET', `v1/fences/${encodeURIComponent(layer.layer)}`, { waitMs: downloadMs });
      this.#loaded.set(layer.layer, { version: file.version, shapes: file.features.map(shapeOf) });
    }));
  }

  /** @param {string} name @param {Camera} camera */
  #inView(name, camera) {
    const shown = this.layers.some((layer) => layer.layer === name && this.shown(layer));
    return (shown && this.#loaded.get(name)?.shapes || []).filter((s) =>
      camera.screenX(s.right) > 0 && camera.screenX(s.left) < camera.width &&
      camera.screenY(s.bottom) > 0 && camera.screenY(s.top) < camera.height);
  }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera @returns {boolean} whether any was in view */
  drawScenery(g, camera) {
    let any = false;
    for (const name of scenery) {
      g.fillStyle = colour(name);
      for (const shape of this.#inView(name, camera)) {
        trace(g, camera, shape);
        g.fill('evenodd');
        any = true;
      }
    }
    return any;
  }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera */
  drawOutlines(g, camera) {
    g.strokeStyle = g.fillStyle = colour('fence');
    for (const { layer } of this.layers.filter((l) => !scenery.includes(l.layer))) {
      for (const shape of this.#inView(layer, camera)) {
        trace(g, camera, shape);
        g.globalAlpha = layer === 'cities' ? 0.03 : 0.05;
        g.fill('evenodd');
        g.globalAlpha = layer === 'cities' ? 0.6 : 0.35;
        g.stroke();
      }
    }
    g.globalAlpha = 1;
  }

  /** Names the fences that have room, and never over another name. @param {CanvasRenderingContext2D} g @param {Camera} camera */
  drawNames(g, camera) {
    /** @type {{x: number, y: number, half: number}[]} */
    const taken = [];
    Object.assign(g, {
      font: font(600, 9.5), letterSpacing: '0.7px', textAlign: 'center', textBaseline: 'middle',
      lineWidth: 4, lineJoin: 'round', strokeStyle: colour('land'), fillStyle: colour('muted'),
    });
    for (const shape of this.layers.flatMap(({ layer }) => this.#inView(layer, camera))) {
      const widthPx = (shape.right - shape.left) * camera.scale, heightPx = (shape.bottom - shape.top) * camera.scale;
      if (!shape.name || widthPx < 40 || heightPx > camera.height) continue;
      const name = shape.name.slice(0, 40).toUpperCase(), half = g.measureText(name).width / 2;
      const x = camera.screenX((shape.left + shape.right) / 2), y = camera.screenY((shape.top + shape.bottom) / 2);
      if (half > widthPx || taken.some((t) => Math.abs(t.y - y) < 18 && Math.abs(t.x - x) < t.half + half + 8)) continue;
      taken.push({ x, y, half });
      g.strokeText(name, x, y);
      g.fillText(name, x, y);
    }
  }
}

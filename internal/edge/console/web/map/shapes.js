// GeoJSON areas in world coordinates.
/** @import {Camera} from './camera.js' */
/** @import {Feature} from '../lib/types.js' */
import { worldM, worldX, worldY } from './camera.js';

const scanlines = 15;

/** Rings have alternating x and y. @typedef {{name: string, rings: number[][], heart?: Heart} & Bounds} Shape */
/** @typedef {{left: number, top: number, right: number, bottom: number}} Bounds */
/** A point deep inside a shape, and how wide the shape is there. @typedef {{x: number, y: number, width: number}} Heart */

/** @param {Feature} feature @returns {Shape} */
export function shapeOf({ properties, geometry }) {
  const rings = geometry.type === 'Point'
    ? [circle(geometry.coordinates, properties.radius_m ?? 0)]
    : (geometry.type === 'Polygon' ? geometry.coordinates : geometry.coordinates.flat()).map(project);
  return { name: properties.name ?? '', rings, ...boundsOf(rings) };
}

/** @param {number[][]} rings @returns {Bounds} */
function boundsOf(rings) {
  let left = Infinity, top = Infinity, right = -Infinity, bottom = -Infinity;
  for (const ring of rings) {
    for (let i = 0; i < ring.length; i += 2) {
      left = Math.min(left, ring[i]);
      right = Math.max(right, ring[i]);
      top = Math.min(top, ring[i + 1]);
      bottom = Math.max(bottom, ring[i + 1]);
    }
  }
  return { left, top, right, bottom };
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

/**
 * Of the middles of some level lines through a shape's largest part, the one farthest from any
 * edge. The middle of its bounds may be in the sea.
 * @param {Shape} shape @returns {Heart}
 */
export function heartOf(shape) {
  if (shape.heart) return shape.heart;
  /** @param {Bounds} b */
  const area = (b) => (b.right - b.left) * (b.bottom - b.top);
  const { left, top, right, bottom } = shape.rings.map((ring) => boundsOf([ring])).reduce((a, b) => (area(b) > area(a) ? b : a));
  let heart = { x: left, y: top, width: 0 }, deepest = 0;
  for (let line = 1; line <= scanlines; line++) {
    const y = top + (bottom - top) * line / (scanlines + 1), xs = crossings(shape, 0, y);
    for (let i = 0; i + 1 < xs.length; i += 2) {
      const x = (xs[i] + xs[i + 1]) / 2, width = xs[i + 1] - xs[i];
      if (x < left || x > right || width / 4 <= deepest) continue;
      // A name is wider than it is tall.
      const depth = crossings(shape, 1, x).reduce((least, edge) => Math.min(least, Math.abs(edge - y)), width / 4);
      if (depth > deepest) [heart, deepest] = [{ x, y, width }, depth];
    }
  }
  return shape.heart = heart;
}

/** Where the edges cross a line, in order. @param {Shape} shape @param {number} axis 0 for a level line @param {number} at */
function crossings({ rings }, axis, at) {
  const found = [];
  for (const ring of rings) {
    for (let i = 0, j = ring.length - 2; i < ring.length; j = i, i += 2) {
      const from = ring[j + 1 - axis], to = ring[i + 1 - axis];
      if (from > at !== to > at) found.push(ring[j + axis] + (ring[i + axis] - ring[j + axis]) * (at - from) / (to - from));
    }
  }
  return found.sort((a, b) => a - b);
}

/** @param {CanvasRenderingContext2D} g @param {Camera} camera @param {Shape} shape */
export function trace(g, camera, shape) {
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

// What part of the world is in view. World coordinates are Web Mercator's, from 0 to 1.
/** @import {Box, Point} from '../lib/types.js' */

const tilePx = 256;
const minZoom = 2, maxZoom = 19, maxFitZoom = 15;
const equatorM = 40_030_229;
const radians = Math.PI / 180;

/** @param {number} value @param {number} least @param {number} most */
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** @param {number} lng */
export const worldX = (lng) => lng / 360 + 0.5;
/** @param {number} lat */
export const worldY = (lat) => 0.5 - Math.asinh(Math.tan(clamp(lat, -85.05, 85.05) * radians)) / (2 * Math.PI);
/** Metres in one world unit. @param {number} lat */
export const worldM = (lat) => equatorM * Math.cos(lat * radians);
/** Near enough within a region. @param {Point} a @param {Point} b */
export const metresBetween = (a, b) => Math.hypot(worldX(a.lng) - worldX(b.lng), worldY(a.lat) - worldY(b.lat)) * worldM((a.lat + b.lat) / 2);

/** @param {number} x @param {number} y @returns {Point} */
export const pointOf = (x, y) => ({ lat: Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) / radians, lng: clamp((x - 0.5) * 360, -180, 180) });

export class Camera {
  x = 0.5;
  y = 0.45;
  /** Pixels in one world unit. */
  scale = tilePx * 2 ** minZoom;
  width = 0;
  height = 0;

  get zoom() { return Math.log2(this.scale / tilePx); }

  /** @param {number} x */
  screenX(x) { return (x - this.x) * this.scale + this.width / 2; }
  /** @param {number} y */
  screenY(y) { return (y - this.y) * this.scale + this.height / 2; }
  /** @param {Point} point @returns {[number, number]} */
  screen(point) { return [this.screenX(worldX(point.lng)), this.screenY(worldY(point.lat))]; }

  /** @param {number} px @param {number} py @returns {Point} */
  pointAt(px, py) { return pointOf(this.x + (px - this.width / 2) / this.scale, this.y + (py - this.height / 2) / this.scale); }

  get centre() { return pointOf(this.x, this.y); }

  /** The pixels that the counts and the controls may cover. */
  get #margins() { return { side: Math.min(0.17 * this.width, 80), above: Math.min(0.28 * this.height, 120), below: Math.min(0.23 * this.height, 100) }; }

  /** Whether a point is in view, and clear of the controls. @param {Point} point */
  sees(point) {
    const [x, y] = this.screen(point), { side, above, below } = this.#margins;
    return x > side - 10 && x < this.width - side + 10 && y > above - 10 && y < this.height - below + 10;
  }

  /** @param {Point} point */
  lookAt(point) { [this.x, this.y] = [worldX(point.lng), worldY(point.lat)]; }

  /** @returns {Box} */
  box() {
    const low = this.pointAt(0, this.height), high = this.pointAt(this.width, 0);
    return { south: low.lat, west: low.lng, north: high.lat, east: high.lng };
  }

  /** Moves the picture by so many pixels. @param {number} dx @param {number} dy */
  pan(dx, dy) {
    this.x = clamp(this.x - dx / this.scale, 0, 1);
    this.y = clamp(this.y - dy / this.scale, 0, 1);
  }

  /** Zooms by so many levels, about a pixel that stays still. @param {number} levels */
  zoomBy(levels, px = this.width / 2, py = this.height / 2) {
    const dx = px - this.width / 2, dy = py - this.height / 2;
    this.pan(-dx, -dy);
    this.scale = tilePx * 2 ** clamp(this.zoom + levels, minZoom, maxZoom);
    this.pan(dx, dy);
  }

  /** @param {Box} box */
  fit(box) {
    const left = worldX(box.west), right = worldX(box.east), top = worldY(box.north), bottom = worldY(box.south);
    this.x = (left + right) / 2;
    this.y = (top + bottom) / 2;
    const { side, above, below } = this.#margins;
    const scale = Math.min((this.width - 2 * side) / (right - left), (this.height - above - below) / (bottom - top));
    this.scale = clamp(scale || 0, tilePx * 2 ** minZoom, tilePx * 2 ** maxFitZoom);
    this.pan(0, (above - below) / 2);
  }
}

/** The box round some points, less a share of outliers on each side. @param {Point[]} points @returns {Box} */
export function boxAround(points, outliers = 0) {
  const lats = Float64Array.from(points, (p) => p.lat).sort(), lngs = Float64Array.from(points, (p) => p.lng).sort();
  const first = Math.floor(points.length * outliers), last = points.length - 1 - first;
  return { south: lats[first], west: lngs[first], north: lats[last], east: lngs[last] };
}

/** The largest crowd among some points, so that a fleet in many cities opens on one. @template {Point} P @param {P[]} points */
export function busiestCrowd(points) {
  const squares = Map.groupBy(points, (p) => Math.round(p.lat * 2) * 1000 + Math.round(p.lng * 2));
  const [heart] = [...squares.values()].reduce((a, b) => (b.length > a.length ? b : a));
  return points.filter((p) => Math.abs(p.lat - heart.lat) < 0.7 && Math.abs(p.lng - heart.lng) < 0.7);
}

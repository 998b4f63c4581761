// Writes names on the map, and never one over another.
/** @import {Camera} from './camera.js' */
import { colour } from '../lib/theme.js';

const linePx = 12, gapPx = 3;

export class Labels {
  /** @type {{x: number, y: number, halfX: number, halfY: number}[]} */
  #taken = [];
  #g;
  #camera;

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera */
  constructor(g, camera) {
    this.#g = g;
    this.#camera = camera;
    Object.assign(g, { textAlign: 'center', textBaseline: 'middle', lineWidth: 3, lineJoin: 'round', strokeStyle: colour('land'), fillStyle: colour('muted') });
  }

  /** @param {string[]} lines */
  width(lines) { return Math.max(...lines.map((line) => this.#g.measureText(line).width)); }

  /** @param {string[]} lines @param {number} x @param {number} y of their middle @returns {boolean} whether there was room */
  write(lines, x, y, angle = 0) {
    if (x < 0 || y < 0 || x > this.#camera.width || y > this.#camera.height) return false;
    const g = this.#g, width = this.width(lines), height = lines.length * linePx, cos = Math.abs(Math.cos(angle)), sin = Math.abs(Math.sin(angle));
    const halfX = (width * cos + height * sin) / 2 + gapPx, halfY = (width * sin + height * cos) / 2 + gapPx;
    if (this.#taken.some((t) => Math.abs(t.x - x) < t.halfX + halfX && Math.abs(t.y - y) < t.halfY + halfY)) return false;
    this.#taken.push({ x, y, halfX, halfY });
    g.save();
    g.translate(x, y);
    g.rotate(angle);
    lines.forEach((line, i) => {
      g.strokeText(line, 0, (i + 0.5) * linePx - height / 2);
      g.fillText(line, 0, (i + 0.5) * linePx - height / 2);
    });
    g.restore();
    return true;
  }
}

/** Breaks a name at the space nearest to its middle. @param {string} name */
export function halved(name) {
  const spaces = [...name.matchAll(/ /g)].map((match) => match.index).sort((a, b) => Math.abs(a - name.length / 2) - Math.abs(b - name.length / 2));
  return spaces.length > 0 ? [name.slice(0, spaces[0]), name.slice(spaces[0] + 1)] : [name];
}

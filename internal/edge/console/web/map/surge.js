// Where there is surge: fetching the cells in view, and shading them.
/** @import {Camera} from './camera.js' */
/** @import {Box} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { colour, font } from '../lib/theme.js';

/** The factor that has the deepest shade. */
const deepest = 3;

export class Surge {
  shown = true;
  /** @type {(Box & {factor: number})[]} */
  cells = [];

  /** @param {Camera} camera @returns {Promise<boolean>} whether anything changed */
  async refresh(camera) {
    const before = JSON.stringify(this.cells);
    this.cells = (await get('v1/surge', camera.box())).cells;
    return JSON.stringify(this.cells) !== before;
  }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera */
  draw(g, camera) {
    if (!this.shown) return;
    g.save();
    Object.assign(g, { fillStyle: colour('bad'), font: font(600, 11), textAlign: 'center', textBaseline: 'middle' });
    for (const cell of this.cells) {
      const [left, top] = camera.screen({ lat: cell.north, lng: cell.west }).map(Math.round);
      const [right, bottom] = camera.screen({ lat: cell.south, lng: cell.east }).map(Math.round);
      g.globalAlpha = 0.08 + 0.27 * Math.min((cell.factor - 1) / (deepest - 1), 1);
      g.fillRect(left, top, Math.max(right - left, 1), Math.max(bottom - top, 1));
      g.globalAlpha = 1;
      if (Math.min(right - left, bottom - top) > 24) g.fillText(`${cell.factor.toLocaleString()}×`, (left + right) / 2, (top + bottom) / 2);
    }
    g.restore();
  }
}

// The card that names what is under the pointer or has been picked, and offers what can be done with it.
/** @import {Child} from '../lib/dom.js' */
/** @import {Camera} from './camera.js' */
import { byId, show } from '../lib/dom.js';

const marginPx = 8, gapPx = 14;

export class Callout {
  #element = byId('tip');
  /** Where it points, which moves with a car or the map. @type {(() => number[] | null) | null} */
  #anchor = null;
  /** A pinned one stays when the pointer leaves. */
  pinned = false;

  /** @param {() => number[] | null} anchor @param {boolean} pinned @param {Child[]} content */
  open(anchor, pinned, ...content) {
    this.#anchor = anchor;
    this.pinned = pinned;
    show(this.#element, ...content);
  }

  close() {
    this.#anchor = null;
    this.pinned = false;
    this.#element.hidden = true;
  }

  /** Keeps it above its anchor, and within the map. @param {Camera} camera */
  place({ width, height }) {
    if (!this.#anchor) return;
    const [x, y] = this.#anchor() ?? [-1, -1], element = this.#element;
    element.hidden = x < 0 || y < 0 || x > width || y > height;
    const above = y - gapPx - element.offsetHeight;
    element.style.left = `${Math.max(Math.min(x - element.offsetWidth / 2, width - element.offsetWidth - marginPx), marginPx)}px`;
    element.style.top = `${above < marginPx ? y + gapPx : above}px`;
  }
}

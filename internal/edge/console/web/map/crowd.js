// Many dots at once. Writing pixels costs far less than a drawing call for each.
import { colour } from '../lib/theme.js';

export class Crowd {
  #sheet = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext('2d'));
  #image = new ImageData(1, 1);
  #pixels = new Uint32Array(1);
  #ink = 0;
  #width = 1;
  #height = 1;

  /** @param {number} width @param {number} height */
  clear(width, height) {
    const size = { width: Math.max(Math.ceil(width), 1), height: Math.max(Math.ceil(height), 1) };
    if (size.width !== this.#width || size.height !== this.#height) {
      ({ width: this.#width, height: this.#height } = size);
      Object.assign(this.#sheet.canvas, size);
      this.#image = new ImageData(size.width, size.height);
      this.#pixels = new Uint32Array(this.#image.data.buffer);
    }
    this.#pixels.fill(0);
  }

  /** @param {string} tone of the dots that follow */
  setTone(tone) {
    const [r, g, b] = (colour(tone).match(/\d+/g) ?? []).map(Number);
    [this.#ink] = new Uint32Array(Uint8Array.of(r, g, b, 255).buffer);
  }

  /** @param {number} x @param {number} y @param {number} size */
  dot(x, y, size) {
    const width = this.#width, height = this.#height, left = Math.round(x - size / 2), top = Math.round(y - size / 2);
    if (left < 0 || top < 0 || left + size > width || top + size > height) return;
    for (let row = top; row < top + size; row++) {
      for (let column = left; column < left + size; column++) this.#pixels[row * width + column] = this.#ink;
    }
  }

  /** @param {CanvasRenderingContext2D} g */
  paint(g) {
    this.#sheet.putImageData(this.#image, 0, 0);
    g.imageSmoothingEnabled = false;
    g.drawImage(this.#sheet.canvas, 0, 0);
  }
}

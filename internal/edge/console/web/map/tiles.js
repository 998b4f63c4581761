// Raster tiles, from the server that the tile_url setting names.
/** @import {Camera} from './camera.js' */

const maxKept = 300, maxFallbackLevels = 4, retryMs = 3000;

export class Tiles {
  /** In order of last use. @type {Map<string, HTMLImageElement>} */
  #images = new Map();

  /** @param {string} template @param {() => void} loaded */
  constructor(template, loaded) {
    this.template = template;
    this.loaded = loaded;
  }

  /** @param {CanvasRenderingContext2D} g @param {Camera} camera */
  draw(g, camera) {
    const z = Math.round(camera.zoom), n = 2 ** z;
    const halfX = camera.width / 2 / camera.scale, halfY = camera.height / 2 / camera.scale;
    for (let x = Math.max(Math.floor((camera.x - halfX) * n), 0); x < Math.min((camera.x + halfX) * n, n); x++) {
      for (let y = Math.max(Math.floor((camera.y - halfY) * n), 0); y < Math.min((camera.y + halfY) * n, n); y++) {
        this.#request(`${z}/${x}/${y}`, this.template.replaceAll('{z}', `${z}`).replaceAll('{x}', `${x}`).replaceAll('{y}', `${y}`));
        // Until a tile has come, part of a coarser one stands in.
        for (let up = 0; up <= maxFallbackLevels; up++) {
          const image = this.#images.get(`${z - up}/${x >> up}/${y >> up}`);
          if (!image?.complete || !image.naturalWidth) continue;
          const parts = 1 << up, part = image.naturalWidth / parts, size = Math.ceil(camera.scale / n) + 1;
          g.drawImage(image, (x % parts) * part, (y % parts) * part, part, part,
            Math.floor(camera.screenX(x / n)), Math.floor(camera.screenY(y / n)), size, size);
          break;
        }
      }
    }
  }

  /** A tile that failed is asked for again, if it is still in view. @param {string} key */
  #retry(key) {
    setTimeout(() => {
      this.#images.delete(key);
      this.loaded();
    }, retryMs);
  }

  /** @param {string} key @param {string} url */
  #request(key, url) {
    const image = this.#images.get(key) ?? Object.assign(new Image(), { onload: this.loaded, onerror: () => this.#retry(key), src: url });
    this.#images.delete(key);
    this.#images.set(key, image);
    const [oldest] = this.#images.keys();
    if (this.#images.size > maxKept) this.#images.delete(oldest);
  }
}

// Layers of fences, and the regions' areas: fetching them, and drawing them as outlines or as scenery.
/** @import {Camera} from './camera.js' */
/** @import {Labels} from './labels.js' */
/** @import {Shape} from './shapes.js' */
/** @import {Box, Feature, Layer} from '../lib/types.js' */
import { get, pathOf } from '../lib/api.js';
import { colour, font } from '../lib/theme.js';
import { boxAround, busiestCrowd, pointOf } from './camera.js';
import { halved } from './labels.js';
import { heartOf, shapeOf, trace } from './shapes.js';

/** Layers of these names are painted in the colour of that name, in this order. */
const scenery = ['streets', 'parks', 'water'];
/** A larger layer is fetched only when asked for. */
const maxUnasked = 5000;
const downloadMs = 120_000;
/** From this zoom on, an airport is named however small it is. */
const airportZoom = 7;

/** @param {Shape[]} shapes @param {Camera} camera */
const inView = (shapes, camera) => shapes.filter((s) =>
  camera.screenX(s.right) > 0 && camera.screenX(s.left) < camera.width && camera.screenY(s.bottom) > 0 && camera.screenY(s.top) < camera.height);

export class Fences {
  /** @type {Layer[]} */
  layers = [];
  /** What the user has ticked or unticked. @type {Map<string, boolean>} */
  choices = new Map();
  /** @type {Shape[]} */
  regions = [];
  /** @type {Map<string, {version: number, shapes: Shape[]}>} */
  #loaded = new Map();

  /** @param {Layer} layer */
  shown(layer) { return this.choices.get(layer.layer) ?? layer.count <= maxUnasked; }

  /** Fetches the shown layers that have changed. @returns {Promise<boolean>} whether any has */
  async refresh() {
    /** @type {{layers: Layer[]}} */
    const { layers } = await get('v1/fences');
    const stale = layers.filter((layer) => this.shown(layer) && this.#loaded.get(layer.layer)?.version !== layer.version);
    await Promise.all(stale.map((layer) => this.#load(layer)));
    const changed = stale.length > 0 || JSON.stringify(layers) !== JSON.stringify(this.layers);
    this.layers = layers;
    return changed;
  }

  /** @param {Layer} layer */
  async #load({ layer }) {
    /** @type {{version: number, features: Feature[]}} */
    const file = await get(pathOf('fences', layer), {}, downloadMs);
    const shapes = file.features.map((feature) => ({ ...shapeOf(feature), name: feature.properties.name || (layer === 'airports' && feature.id) || '' }));
    this.#loaded.set(layer, { version: file.version, shapes });
    return shapes;
  }

  /**
   * The box round the cities, or else round the first other layer. If they lie far apart, it is round the largest crowd of them.
   * @param {boolean} asked whether a large layer is worth fetching for it
   * @returns {Promise<Box | null>}
   */
  async box(asked) {
    const layers = this.layers.filter((layer) => layer.count > 0 && (asked || this.shown(layer)));
    const layer = layers.find((l) => l.layer === 'cities') ?? layers[0];
    const shapes = layer ? this.#loaded.get(layer.layer)?.shapes ?? await this.#load(layer) : this.regions;
    if (shapes.length === 0) return null;
    const crowd = busiestCrowd(shapes.map((shape) => ({ shape, ...pointOf((shape.left + shape.right) / 2, (shape.top + shape.bottom) / 2) })));
    return boxAround(crowd.flatMap(({ shape }) => [pointOf(shape.left, shape.top), pointOf(shape.right, shape.bottom)]));
  }

  /** @param {string} name @param {Camera} camera */
  #inView(name, camera) {
    const shown = this.layers.some((layer) => layer.layer === name && this.shown(layer));
    return inView(shown && this.#loaded.get(name)?.shapes || [], camera);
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
    g.save();
    g.strokeStyle = g.fillStyle = colour('fence');
    for (const { layer } of this.layers.filter((l) => !scenery.includes(l.layer))) {
      for (const shape of this.#inView(layer, camera)) {
        trace(g, camera, shape);
        g.globalAlpha = layer === 'cities' ? 0.03 : 0.05;
        g.fill('evenodd');
        g.globalAlpha = layer === 'cities' ? 0.7 : 0.5;
        g.stroke();
      }
    }
    Object.assign(g, { strokeStyle: colour('region'), lineWidth: 2, globalAlpha: 1 });
    for (const shape of inView(this.regions, camera)) {
      trace(g, camera, shape);
      g.stroke();
    }
    g.restore();
  }

  /** Names the areas that have room for it inside them. @param {CanvasRenderingContext2D} g @param {Camera} camera @param {Labels} labels */
  drawNames(g, camera, labels) {
    /** @param {Shape[]} shapes @param {boolean} always */
    const name = (shapes, always = false) => {
      for (const shape of shapes) {
        if (!shape.name || !always && (shape.right - shape.left) * camera.scale < 30) continue;
        const { x, y, width } = heartOf(shape), text = shape.name.slice(0, 48).toUpperCase();
        const lines = [[text], halved(text)].find((choice) => labels.width(choice) < width * camera.scale) ?? (always && halved(text));
        if (lines) labels.write(lines, camera.screenX(x), camera.screenY(y));
      }
    };
    Object.assign(g, { font: font(600, 9.5), letterSpacing: '0.6px' });
    name(this.#inView('airports', camera), camera.zoom >= airportZoom);
    // A region is mostly larger than the view, so its name goes halfway down the part that is seen.
    for (const shape of inView(this.regions, camera)) {
      trace(g, camera, shape);
      const x = Math.max(camera.screenX(shape.left), 0) + 70, rows = Array.from({ length: 20 }, (_, i) => (i + 0.5) * camera.height / 20);
      const inside = rows.filter((y) => g.isPointInPath(x * devicePixelRatio, y * devicePixelRatio, 'evenodd'));
      if (inside.length > 0) labels.write([`REGION ${shape.name.toUpperCase()}`], x, inside[inside.length >> 1]);
      else name([shape]);
    }
    for (const { layer } of this.layers) if (layer !== 'airports') name(this.#inView(layer, camera));
  }
}

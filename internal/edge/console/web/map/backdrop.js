// Keeps all that lies under the cars up to date: tiles, streets, fences, surge and shard cells.
/** @import {Camera} from './camera.js' */
/** @import {Box, Cell, Cluster, Settings} from '../lib/types.js' */
import { poll } from '../lib/api.js';
import { byId } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { nodeTone } from '../lib/theme.js';
import { boxAround } from './camera.js';
import { Fences } from './fences.js';
import { drawGround } from './ground.js';
import { showLayers } from './legend.js';
import { Roads } from './roads.js';
import { Surge } from './surge.js';
import { Tiles } from './tiles.js';

const streetsEveryMs = 1000, surgeEveryMs = 3000, listsEveryMs = 10_000;

export class Backdrop {
  roads = new Roads();
  fences = new Fences();
  #surge = new Surge();
  /** @type {Tiles | null} */
  #tiles = null;
  /** @type {Cell[]} */
  #cells = [];
  /** @type {Cluster | null} */
  #cluster = null;
  #showCells = false;
  #camera;
  #changed;
  #refreshFences = () => {};
  #refreshStreets = () => {};
  #refreshSurge = () => {};

  /** @param {Camera} camera @param {() => void} changed asks for it to be drawn again */
  constructor(camera, changed) {
    this.#camera = camera;
    this.#changed = changed;
  }

  /** @param {Settings} settings @param {() => void} found is told when there are new maps or fences */
  start({ tile_url, tile_attribution }, found) {
    this.#tiles = tile_url ? new Tiles(tile_url, this.#changed) : null;
    byId('credit').textContent = tile_url && tile_attribution;
    this.#refreshStreets = poll(streetsEveryMs, async () => { if (await this.roads.refreshStreets(this.#camera)) this.#changed(); });
    this.#refreshSurge = poll(surgeEveryMs, async () => { if (await this.#surge.refresh(this.#camera)) this.#changed(); });
    const listsChanged = () => {
      byId('roads-credit').textContent = this.roads.maps[0]?.attribution ?? '';
      this.#showLayers();
      this.#refreshStreets();
      this.#changed();
      found();
    };
    this.#refreshFences = poll(listsEveryMs, async () => { if (await this.fences.refresh()) listsChanged(); });
    poll(listsEveryMs, async () => { if (await this.roads.refreshMaps()) listsChanged(); });
    this.#showLayers();
    this.#changed();
  }

  viewChanged() {
    this.#refreshStreets();
    this.#refreshSurge();
  }

  /** Where the firm works, by its street map or its fences. @param {boolean} asked by the user @returns {Promise<Box | null>} */
  async city(asked) {
    if (asked) await Promise.all([this.fences.refresh(), this.roads.refreshMaps()]).then(() => this.#showLayers());
    const [map] = this.roads.maps;
    return map ? boxAround([map.south_west, map.north_east]) : this.fences.box(asked);
  }

  /** @param {{cells?: Cell[], cluster?: Cluster, shown?: boolean}} change */
  setCells({ cells = this.#cells, cluster, shown = this.#showCells }) {
    const before = JSON.stringify(this.#ownedCells()), ticked = shown !== this.#showCells;
    [this.#cells, this.#cluster, this.#showCells] = [cells, cluster ?? this.#cluster, shown];
    if (JSON.stringify(this.#ownedCells()) !== before) this.#changed();
    if (ticked) this.#showLayers();
  }

  #ownedCells() {
    const cluster = this.#cluster;
    if (!this.#showCells || !cluster) return [];
    return this.#cells.map((cell) => {
      const index = cluster.nodes.findIndex((node) => node.id === cluster.partitions[cell.partition]?.leader);
      return { ...cell, tone: nodeTone(index), owner: cluster.nodes[index]?.http ?? 'no leader' };
    });
  }

  #showLayers() {
    /** @param {string} key @param {string} name @param {boolean} shown @param {(shown: boolean) => void} set */
    const layer = (key, name, shown, set) => ({ key, name, shown, set: (/** @type {boolean} */ on) => { set(on); this.#changed(); } });
    showLayers([
      ...this.roads.maps.slice(0, 1).map(() => layer('streets', 'Streets', this.roads.shown, (on) => { this.roads.shown = on; })),
      layer('surge', 'Surge', this.#surge.shown, (on) => { this.#surge.shown = on; }),
      ...this.fences.layers.map((l) => layer(`layer ${l.layer}`, `${l.layer} (${count(l.count)})`, this.fences.shown(l), (on) => {
        this.fences.choices.set(l.layer, on);
        this.#refreshFences();
      })),
      layer('cells', 'Shard cells', this.#showCells, (on) => { this.#showCells = on; }),
    ]);
  }

  /** @param {CanvasRenderingContext2D} g */
  draw(g) {
    drawGround(g, this.#camera, { tiles: this.#tiles, fences: this.fences, roads: this.roads, surge: this.#surge, cells: this.#ownedCells() });
  }
}

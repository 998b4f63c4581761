// The text on the map: counts, notes, the scale and the list of layers.
/** @import {Camera} from './camera.js' */
/** @import {Counts, Scene} from '../lib/types.js' */
import { byId, h, show } from '../lib/dom.js';
import { count, distance } from '../lib/format.js';
import { worldM } from './camera.js';
import { roundDown } from './ground.js';

/** @param {Counts} counts */
const drivers = (counts) => counts.available + counts.offered + counts.on_trip + counts.offline;

/** The counts are the whole fleet's, wherever the map looks. @param {Scene} scene */
export function showCounts({ totals, counts, sampled, partial }) {
  /** @param {string} name @param {number} n @param {string} tone */
  const item = (name, n, tone) => h('div', { 'data-count': tone },
    h('dt', {}, h('i', { class: tone === 'rider' ? 'dot hollow' : 'dot', tone }), name), h('dd', {}, count(n)));
  show(byId('counts'),
    item('Available', totals.available, 'available'), item('Offered', totals.offered, 'offered'), item('On a trip', totals.on_trip, 'on-trip'),
    totals.offline > 0 && item('Offline', totals.offline, 'offline'), item('Waiting', totals.waiting, 'rider'));
  if (partial) mapNote('Some partitions did not answer, so drivers may be missing.');
  else if (drivers(totals) === 0) mapNote('No driver is reporting a position now.');
  else mapNote(sampled ? 'Showing a sample. Zoom in to see everyone.' : '');
  show(byId('in-view'), drivers(counts) < drivers(totals) && `${count(drivers(counts))} of ${count(drivers(totals))} drivers in view`);
}

/** @param {string} text */
export const mapNote = (text) => show(byId('map-note'), text);

/** @param {Camera} camera */
export function showScale(camera) {
  const metresPerPx = worldM(camera.centre.lat) / camera.scale, metres = roundDown(110 * metresPerPx);
  byId('scale-bar').textContent = distance(metres);
  byId('scale-bar').style.width = `${metres / metresPerPx}px`;
}

/** @param {{key: string, name: string, shown: boolean, set: (shown: boolean) => void}[]} layers */
export function showLayers(layers) {
  byId('layer-list').replaceChildren(...layers.map(({ key, name, shown, set }) => {
    const box = h('input', { type: 'checkbox', checked: shown, 'data-key': key });
    box.onchange = () => set(box.checked);
    return h('label', { class: 'check' }, box, name);
  }));
}

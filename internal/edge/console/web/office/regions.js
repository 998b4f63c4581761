// The regions: the link to each, and their areas on the map.
/** @import {Child} from '../lib/dom.js' */
/** @import {Feature, Geometry} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { duration } from '../lib/format.js';
import { dotted, pill, row, rows } from '../lib/parts.js';
import { section } from '../lib/section.js';
import { map } from '../map/map.js';
import { shapeOf } from '../map/shapes.js';

const everyMs = 3000;

/** @typedef {Geometry | {type: 'Feature', geometry: Geometry} | {type: 'FeatureCollection', features: Feature[]}} Area */
/** @typedef {{name: string, urls: string[], area: Area, link: {state: string, rtt_ms: number, lag_s: number | null, problem?: string} | null}} Region */

/** The demo puts its button here. @type {{link: (region: Region) => Child}} */
export const controls = { link: () => null };

/** @type {HTMLElement | null} */
let element = null;

export const regionsSection = () => element;

/** @param {Area} area */
const geometriesOf = (area) => (area.type === 'FeatureCollection' ? area.features.map((f) => f.geometry) : [area.type === 'Feature' ? area.geometry : area]);

/** @param {Region} region */
function regionRow(region) {
  const { name, urls, link } = region;
  if (!link) return row({ title: name, side: [pill('This region', 'accent')] });
  const up = link.state === 'up';
  return row({
    title: name, side: [pill(up ? 'Link up' : 'Link down', up ? (link.problem ? 'warn' : 'good') : 'bad'), controls.link(region)],
    lines: [dotted(link.lag_s === null ? 'Lag unknown' : `Lag ${duration(link.lag_s)}`, up && `round trip ${duration(link.rtt_ms / 1000)}`), link.problem, !up && urls.join(', ')],
  });
}

/** The areas are on the map in every view, so this never stops. */
export function watchRegions() {
  let drawn = '[]';
  element = section({ name: 'the regions', title: 'Regions', everyMs, signal: new AbortController().signal }, async () => {
    /** @type {{regions: Region[]}} */
    const { regions } = await get('v1/regions');
    const areas = JSON.stringify(regions.map(({ name, area }) => [name, area]));
    if (areas !== drawn) {
      drawn = areas;
      map.backdrop.fences.regions = regions.flatMap(({ name, area }) => geometriesOf(area).map((geometry) => shapeOf({ properties: { name }, geometry })));
      map.repaint();
    }
    return [rows(regions.map(regionRow), 'This cluster is joined to no other.')];
  });
}

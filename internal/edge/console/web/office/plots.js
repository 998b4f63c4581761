// Small plots of the cluster's rates, from the nodes' running totals.
/** @import {Activity} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, svg } from '../lib/dom.js';
import { count, duration } from '../lib/format.js';
import { section } from '../lib/section.js';

const everyMs = 1000, spanS = 120;

/** What happened in the `seconds` up to `atS`. @typedef {Omit<Activity, 'node_id'> & {atS: number, seconds: number}} Step */
/** @typedef {Exclude<keyof Step, 'atS'>} Measure */

/** Each is one sum over another, across a sliding window. */
const kinds = /** @type {{name: string, tone: string, windowS: number, floor: number, of: Measure, per: Measure[], text: (n: number) => string}[]} */ ([
  { name: 'Position updates a second', tone: 'accent', windowS: 5, floor: 1, of: 'updates', per: ['seconds'], text: count },
  { name: 'Mean time to match', tone: 'available', windowS: 10, floor: 0.1, of: 'match_wait_s', per: ['matched'], text: duration },
  { name: 'Unmatched share', tone: 'rider', windowS: 30, floor: 0.05, of: 'unmatched', per: ['matched', 'unmatched'], text: (n) => `${(100 * n).toFixed(1)}%` },
]);

/** @param {AbortSignal} signal */
export function plots(signal) {
  /** @type {Step[]} */
  let steps = [];
  /** @type {{atS: number, nodes: Activity[]} | null} */
  let last = null;
  return section({ name: 'the rates', title: 'Rates', everyMs, signal }, async () => {
    /** @type {{nodes: Activity[]}} */
    const { nodes } = await get('v1/console/activity');
    const atS = Date.now() / 1000;
    if (last) steps = [...steps.filter((s) => s.atS > atS - spanS), { atS, seconds: atS - last.atS, ...growth(last.nodes, nodes) }];
    last = { atS, nodes };
    return [drawPlots(steps)];
  });
}

/** A node that is new, or has restarted, counts from its next report. @param {Activity[]} before @param {Activity[]} after */
function growth(before, after) {
  const sum = { updates: 0, matched: 0, match_wait_s: 0, unmatched: 0 };
  const measures = /** @type {(keyof typeof sum)[]} */ (Object.keys(sum));
  for (const now of after) {
    const then = before.find((node) => node.node_id === now.node_id);
    if (!then || measures.some((m) => now[m] < then[m])) continue;
    for (const m of measures) sum[m] += now[m] - then[m];
  }
  return sum;
}

/** @param {Step[]} steps */
function drawPlots(steps) {
  const endS = steps.at(-1)?.atS ?? 0, shownS = Math.max(endS - (steps[0]?.atS ?? 0), 10);
  return h('div', { id: 'plots' }, ...kinds.map((plot) => {
    const values = steps.map(({ atS }) => {
      const recent = steps.filter((s) => s.atS <= atS && s.atS > atS - plot.windowS);
      /** @param {Measure[]} measures */
      const total = (measures) => recent.reduce((sum, s) => measures.reduce((n, m) => n + s[m], sum), 0);
      return total([plot.of]) / total(plot.per);
    });
    const peak = Math.max(0, ...values.filter(Number.isFinite)), top = Math.max(peak * 1.15, plot.floor), latest = values.at(-1) ?? NaN;
    /** Unbroken stretches of points. @type {number[][][]} */
    const runs = [];
    values.forEach((value, i) => {
      if (!Number.isFinite(value)) return;
      if (!Number.isFinite(values[i - 1])) runs.push([]);
      runs.at(-1)?.push([100 - 100 * (endS - steps[i].atS) / shownS, 100 - 100 * value / top]);
    });
    return h('figure', { tone: plot.tone },
      h('figcaption', {}, plot.name, h('b', {}, Number.isFinite(latest) ? plot.text(latest) : '–')),
      svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
        svg('path', { class: 'area', d: runs.map((run) => `M${run[0][0]},100L${run.join(' ')}V100Z`).join('') }),
        svg('path', { class: 'line', d: runs.map((run) => `M${run[0]}L${run.join(' ')}`).join('') })),
      h('small', {}, h('span', {}, `Last ${duration(shownS)}`), runs.length > 0 && h('span', {}, `Peak ${plot.text(peak)}`)));
  }));
}

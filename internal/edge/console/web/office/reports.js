// A day's report, as totals and as plots by the hour.
/** @import {Child} from '../lib/dom.js' */
/** @import {Panel} from '../lib/route.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { clock, count, duration, localTime, timeZone } from '../lib/format.js';
import { money } from '../lib/money.js';
import { dotted, note, viewHeader } from '../lib/parts.js';
import { go, listLink } from '../lib/route.js';
import { section } from '../lib/section.js';

const everyMs = 30_000, waitMs = 35_000, hourMs = 3_600_000, hoursPerLabel = 6;

/** @typedef {{currency: string, net: number, commission: number, tips: number, refunds: number}} Revenue */
/**
 * @typedef {{requests: number, open: number, completed: number, unmatched: number, cancelled: number, served_share: number | null,
 *   wait: {p50_s: number, p90_s: number} | null, held_for_review: number, revenue: Revenue[]}} Figures
 */
/** @typedef {{from: string, to: string, total: Figures, rows: (Figures & {start: string})[]}} Report */
/** @typedef {{startMs: number, figures?: Figures}} Hour */

/** @param {string} date @param {number} days */
const shifted = (date, days) => new Date(Date.parse(date) + days * 24 * hourMs).toISOString().slice(0, 10);

/** @type {Panel} */
export function reportsPanel({ date }, signal) {
  const today = localTime(Date.now()).slice(0, 10), shown = /^\d{4}-\d\d-\d\d$/.test(date) && Date.parse(date) ? date : today;
  const picker = h('input', { id: 'report-date', type: 'date', value: shown, max: today, 'aria-label': 'Day' });
  picker.onchange = () => { if (picker.value >= '2000') go(listLink({ date: picker.value })); }; // a year is typed digit by digit
  return [viewHeader('Report', picker), section({ name: 'the report', everyMs, signal }, async () => {
    /** @type {Report} */
    const report = await get('v1/reports/trips', { from: shown, to: shifted(shown, 1), time_zone: timeZone, interval: 'hour' }, waitMs);
    return report.total.requests === 0 ? [h('p', { class: 'empty' }, 'No trip was booked on this day.')] : describe(report);
  })];
}

/** @param {Report} report @returns {Child[]} */
function describe({ from, to, total, rows }) {
  /** A day on which the clocks change has 23 or 25. @type {Hour[]} */
  const hours = Array.from({ length: Math.ceil((Date.parse(to) - Date.parse(from)) / hourMs) }, (_, i) => ({ startMs: Date.parse(from) + i * hourMs }));
  for (const row of rows) hours[Math.min(Math.round((Date.parse(row.start) - Date.parse(from)) / hourMs), hours.length - 1)].figures = row;
  /** @param {string} name @param {string} value @param {string[]} details */
  const tile = (name, value, ...details) => h('div', {}, h('small', {}, name), h('b', {}, value), ...details.map((detail) => h('small', {}, detail)));
  return [
    h('div', { class: 'tiles' },
      tile('Requests', count(total.requests), `${count(total.completed)} completed`, `${count(total.open)} open`),
      tile('Served', total.served_share === null ? '–' : `${(100 * total.served_share).toFixed(1)}%`, `${count(total.unmatched)} unmatched`, `${count(total.cancelled)} cancelled`),
      tile('Median wait', total.wait ? duration(total.wait.p50_s) : '–', total.wait ? `9 in 10 within ${duration(total.wait.p90_s)}` : ''),
      ...total.revenue.map((r) => tile('Net revenue', money(r.net, r.currency), `${money(r.tips, r.currency)} in tips`, `${money(r.refunds, r.currency)} refunded`))),
    chart('Requests', hours, count, [
      { name: 'Completed', tone: 'available', of: (f) => f.completed }, { name: 'Open', tone: 'accent', of: (f) => f.open },
      { name: 'Cancelled', tone: 'offline', of: (f) => f.cancelled }, { name: 'Unmatched', tone: 'rider', of: (f) => f.unmatched },
    ]),
    chart('Wait for a car', hours, duration, [
      { name: 'Median', tone: 'accent', of: (f) => f.wait?.p50_s ?? 0 },
      { name: '90th percentile', tone: 'node-1', of: (f) => f.wait?.p90_s ?? 0, above: (f) => f.wait?.p50_s ?? 0 },
    ]),
    ...total.revenue.map(({ currency }) => chart('Net revenue', hours, (n) => money(n, currency), [
      { name: currency, tone: 'node-2', of: (f) => f.revenue.find((r) => r.currency === currency)?.net ?? 0 },
    ])),
    note(`Trips count in the hour in which they were booked, in ${timeZone}.`, total.held_for_review > 0 && ` The revenue leaves out ${count(total.held_for_review)} held for review.`),
  ];
}

/** One part of each bar. It starts from `above` if that is given, and else is stacked. @typedef {{name: string, tone: string, of: (f: Figures) => number, above?: (f: Figures) => number}} Series */

/** @param {string} title @param {Hour[]} hours @param {(n: number) => string} text @param {Series[]} series */
function chart(title, hours, text, series) {
  const heights = hours.map(({ figures: f }) => series.map((s) => (f ? Math.max(s.of(f) - (s.above?.(f) ?? 0), 0) : 0)));
  const peak = Math.max(...heights.map((parts) => parts.reduce((a, b) => a + b)));
  return h('figure', { class: 'chart' },
    h('figcaption', {}, h('b', {}, title), ...series.map((s) => h('small', {}, h('i', { class: 'dot', tone: s.tone }), s.name))),
    h('div', { class: 'bars' }, h('small', {}, peak > 0 && text(peak)), ...hours.map(({ startMs, figures: f }, i) => {
      const label = f && dotted(clock(startMs), ...series.map((s) => `${s.name} ${text(s.of(f))}`));
      return h('div', { title: label, role: label && 'img' }, ...series.map((s, j) => h('i', { tone: s.tone, share: heights[i][j] / (peak || 1) })));
    })),
    h('div', { class: 'hours' }, ...hours.map(({ startMs }, i) => i % hoursPerLabel === 0 && h('small', { share: Math.min(hoursPerLabel, hours.length - i) }, clock(startMs)))));
}

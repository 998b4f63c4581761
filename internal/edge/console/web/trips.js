// @ts-check
// The list of trips: the newest, a search, or the stuck ones.
/** @import {StuckTrip, Trip} from './types.js' */
import { get, poll } from './api.js';
import { byId, field, h, show } from './dom.js';
import { ago, sentence, statusTones, words } from './format.js';
import { money } from './money.js';

const everyMs = 3000, pageSize = 30;

/** @param {string} status */
export const statusPill = (status) => h('span', { class: 'pill', tone: statusTones[status] }, words(status));

/** @param {Trip | StuckTrip} trip @param {string} detail @param {string} time */
function row(trip, detail, time) {
  return h('li', {}, h('a', { class: 'row', href: `#trips?id=${encodeURIComponent(trip.id)}`, 'data-key': trip.id },
    h('div', { class: 'main' }, h('b', {}, trip.rider_id), h('small', {}, detail)),
    h('div', { class: 'side' }, statusPill(trip.status), h('small', {}, ago(time)))));
}

/** @param {Trip} trip */
function tripRow(trip) {
  const details = [words(trip.kind), trip.fare && money(trip.fare.total, trip.fare.currency), trip.driver_id];
  return row(trip, details.filter(Boolean).join(' · '), trip.created_at);
}

/** @returns {() => void} refreshes the list */
export function startTrips() {
  const status = field('search-status'), by = field('search-by'), text = field('search-text');
  /** @type {Record<string, string>} */
  let query = {};
  let nextCursor = '';
  status.append(...Object.keys(statusTones).map((value) => h('option', { value }, words(value))));

  const refresh = poll(everyMs, async () => {
    if (byId('panel-trips').hidden) return;
    const asked = query, { rows, note, cursor } = await (asked.status === 'stuck' ? readStuck() : readPage(asked));
    if (asked !== query) return;
    nextCursor = cursor;
    show(byId('trips'), ...rows);
    show(byId('trips-note'), note);
    byId('older').hidden = !cursor;
  }, (problem) => {
    show(byId('trips'));
    show(byId('trips-note'), sentence(problem.message));
  });

  function search() {
    by.disabled = text.disabled = status.value === 'stuck';
    query = { status: status.value, ...(by.value !== 'id' && { [by.value]: text.value.trim() }) };
    refresh();
  }
  status.onchange = by.onchange = search;
  text.oninput = () => { if (!text.value) search(); };
  byId('search').onsubmit = (event) => {
    event.preventDefault();
    if (by.value === 'id' && text.value.trim()) location.hash = `trips?id=${encodeURIComponent(text.value.trim())}`;
    else search();
  };
  byId('older').onclick = () => {
    query = { ...query, cursor: nextCursor };
    byId('panel-trips').scrollTo(0, 0);
    refresh();
  };
  return search;
}

/** @param {Record<string, string>} query */
async function readPage(query) {
  /** @type {{trips: Trip[], cursor: string | null}} */
  const { trips, cursor } = await get('v1/trips', { ...query, limit: pageSize });
  const none = cursor ? 'None among the latest. Try older trips.' : 'No trips found.';
  return { rows: trips.map(tripRow), note: trips.length ? '' : none, cursor: cursor ?? '' };
}

async function readStuck() {
  /** @type {{trips: StuckTrip[], partial: boolean}} */
  const { trips, partial } = await get('v1/console/stuck');
  const note = partial ? 'There may be more than these.' : trips.length ? '' : 'No trip is stuck.';
  return { rows: trips.map((trip) => row(trip, words(trip.reason), trip.since)), note, cursor: '' };
}

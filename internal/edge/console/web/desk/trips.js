// Lists of trips: the newest, or a search. The page is part of the address.
/** @import {Panel} from '../lib/route.js' */
/** @import {NamedPlace, Trip, TripPage} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, select } from '../lib/dom.js';
import { fromNow, tripTones, when, words } from '../lib/format.js';
import { money } from '../lib/money.js';
import { actions, banner, dotted, note, row, rows, statusPill, viewHeader } from '../lib/parts.js';
import { detailLink, go, listLink, toList } from '../lib/route.js';
import { section } from '../lib/section.js';

const everyMs = 3000, pageSize = 30;

/** @param {Trip} trip */
export function tripRow(trip) {
  const fare = trip.fare ?? (trip.status === 'cancelled' || trip.status === 'unmatched' ? null : trip.quote);
  return row({
    opens: { id: trip.id }, title: trip.contact?.name || trip.rider_id,
    lines: [
      trip.pickup.address && [trip.pickup.address, trip.dropoff.address].filter(Boolean).join(' → '),
      dotted(words(trip.kind), fare && money(fare.total, fare.currency), trip.driver_id),
    ],
    side: [statusPill(trip.status), h('small', {}, trip.status === 'scheduled' && trip.pickup_at ? `for ${when(trip.pickup_at)}` : fromNow(trip.created_at))],
  });
}

/** @param {TripPage} page */
export const tripRows = ({ trips, cursor, unreachable_regions }) => [
  unreachable_regions && banner('warn', `Trips in ${unreachable_regions.join(' and ')} are missing, since the link is down.`),
  rows(trips.map(tripRow), cursor ? 'None among these. Try older trips.' : 'No trips found.'),
];

/** A trip shows its city's name, and the API takes its id. @param {string} text @returns {Promise<NamedPlace[]>} the likeliest first */
async function citiesCalled(text) {
  /** @type {{places: NamedPlace[]}} */
  const { places } = await get('v1/places', { q: text, layer: 'cities' });
  return places.toSorted((a, b) => Number(b.id === text) - Number(a.id === text));
}

/** @type {Panel} */
export function tripsPanel({ by = 'rider_id', q = '', status = '', cursor = '' }, signal) {
  const kind = select({ id: 'search-by', 'aria-label': 'Search by' }, { rider_id: 'Rider', driver_id: 'Driver', city: 'City', id: 'Trip' }, by);
  const text = h('input', { id: 'search-text', type: 'search', value: q, maxlength: 128, 'aria-label': 'Search for', placeholder: 'Search', spellcheck: 'false', autocomplete: 'off' });
  const statuses = select({ id: 'search-status', 'aria-label': 'Status' }, { '': 'Any status', ...Object.fromEntries(Object.keys(tripTones).map((s) => [s, words(s)])) }, status);
  const form = h('form', { class: 'filters', role: 'search' }, kind, text, statuses);
  const search = () => go(kind.value === 'id' && text.value.trim() ? detailLink({ id: text.value.trim() }) : listLink({ by: kind.value, q: text.value.trim(), status: statuses.value }));
  form.onsubmit = (event) => { event.preventDefault(); search(); };
  statuses.onchange = kind.onchange = search;
  text.oninput = () => { if (!text.value && q) search(); };

  /** @type {NamedPlace[] | undefined} */
  let cities;
  return [viewHeader('Trips'), form, section({ name: 'the trips', everyMs, signal }, async () => {
    const [city, ...others] = cities ??= by === 'city' && q ? await citiesCalled(q) : [];
    /** @type {TripPage} */
    const page = await get('v1/trips', { status, cursor, limit: pageSize, ...(by !== 'id' && { [by]: city?.id ?? q }) });
    return [
      city && note(`In ${city.name}.`, others.length > 0 && ' Other cities that match:',
        ...others.flatMap(({ id = '', name }) => [' ', h('a', { ...toList({ by, q: id, status }) }, `${name} (${id})`)])),
      ...tripRows(page),
      actions(
        cursor && h('a', { class: 'button', ...toList({ by, q, status }) }, 'Newest'),
        page.cursor && h('a', { id: 'older', class: 'button', 'data-key': 'older', ...toList({ by, q, status, cursor: page.cursor }) }, 'Older trips')),
    ];
  })];
}

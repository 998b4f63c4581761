// One trip: where it goes, what is wrong with it, its money and its history.
/** @import {Child} from '../lib/dom.js' */
/** @import {Panel} from '../lib/route.js' */
/** @import {Candidate, Point, Trip} from '../lib/types.js' */
import { get, pathOf } from '../lib/api.js';
import { h, show } from '../lib/dom.js';
import { address, distance, duration, exactly, fromNow, hasEnded, plural, statusTones, when, words } from '../lib/format.js';
import { actions, banner, detailHeader, dotted, facts, note, opener, statusPill } from '../lib/parts.js';
import { toDetail } from '../lib/route.js';
import { section } from '../lib/section.js';
import { map } from '../map/map.js';
import { waypoint } from '../map/marks.js';
import { buttonsFor, moneyActions, titleOf, tripActions } from './actions.js';
import { entriesOf } from './amend.js';
import { concerns, isSilent, refreshQueues } from './queues.js';
import { describeFare, describeStory, straight } from './story.js';

const everyMs = 1000, slowlyMs = 3000;

/** @typedef {{geometry: {coordinates: number[][]} | null, properties: {distance_m: number, flaw?: string}}} Trail */

/** @type {Panel} */
export function tripPanel({ id }, signal) {
  const path = pathOf('trips', id), header = detailHeader('Trip'), rest = h('div'), fare = h('div'), history = h('ol', { class: 'history brief' });
  /** @type {Trip} */
  let trip;
  /** @type {Point[]} */
  let trail = [];
  const changed = () => { main.refresh(); refreshQueues(); };
  let refreshLedger = () => {};
  signal.addEventListener('abort', () => map.setFocus(null));

  const main = section({ name: 'the trip', everyMs, signal }, async () => {
    const before = JSON.stringify(trip?.payment);
    trip = await get(path);
    if (signal.aborted) return [];
    map.setFocus({ trip, trail });
    show(header.children[0], titleOf(trip));
    show(fare, ...describeFare(trip), actions(...buttonsFor(moneyActions, trip, () => { changed(); refreshLedger(); })));
    show(history, ...describeHistory(trip));
    if (!rest.firstChild) rest.append(...startRest());
    else if (before !== JSON.stringify(trip.payment)) refreshLedger();
    return describe(trip, changed);
  });

  /** Each of these loads by itself, so that none can hold up another. */
  function startRest() {
    const ledger = section({ name: 'the ledger', everyMs: slowlyMs, signal }, async () => [describeStory(trip, hasEnded(trip) ? await entriesOf(id) : [])]);
    refreshLedger = ledger.refresh;
    return [
      h('h3', {}, 'Money'), fare, ledger, h('h3', {}, 'History'), history,
      section({ name: 'the trail', title: 'Trail', everyMs, signal }, async () => {
        /** @type {Trail} */
        const { geometry, properties } = await get(`${path}/trail`);
        trail = geometry?.coordinates.map(([lng, lat]) => ({ lat, lng })) ?? [];
        return [note(geometry ? dotted(plural(trail.length, 'point'), distance(properties.distance_m), properties.flaw && words(properties.flaw)) : 'Nothing has been recorded.')];
      }),
      section({ name: 'the explanation', title: 'Drivers considered', everyMs: slowlyMs, signal }, async () => {
        /** @type {{candidates: Candidate[]}} */
        const { candidates } = await get(`${path}/explain`);
        return [candidates.length === 0 ? note('None.') : facts(candidates.map(({ driver_id, eta_s, outcome, no_route }) =>
          [opener('driver', driver_id), h(outcome === 'chosen' ? 'b' : 'span', {}, `${words(outcome)} · ${duration(eta_s)}${straight(no_route)}`)]))];
      }),
    ];
  }
  return [header, main, rest];
}

/** @param {string | null} time @param {boolean} open */
const due = (time, open) => time && dotted(when(time), open && fromNow(time));

/** @param {Trip} trip @param {() => void} changed @returns {Child[]} */
function describe(trip, changed) {
  const { id, vehicle, contact } = trip, open = !hasEnded(trip), points = trip.hailed && open ? [trip.pickup] : [trip.pickup, ...trip.stops, trip.dropoff];
  // A position is also missing when the driver's home is slow to answer.
  const unplaced = open && trip.driver_id && !trip.driver_location;
  return [
    h('p', { class: 'summary' }, statusPill(trip.status), h('code', {}, id)),
    h('div', {},
      unplaced && (isSilent(id) ? banner('bad', `The driver, ${trip.driver_id}, is silent: their phone has stopped sending positions.`)
        : note('The car’s position is not known just now.')),
      ...concerns(id).map((text) => banner('bad', text)),
      trip.review?.status === 'pending' && banner('warn', 'The fare is held for review, since nothing shows that the ride was driven. Charge it or waive it.'),
      trip.payment.status === 'failed' && banner('bad', `The card payment failed: ${words(trip.payment.code ?? 'no reason given').toLowerCase()}.`)),
    h('ol', { class: 'history' }, ...points.map((/** @type {Point & {status?: string, reason?: string}} */ point, i) => h('li', {},
      h('i', { class: 'dot', tone: waypoint(i, points.length).tone }),
      h('div', {}, h('b', {}, address(point)), h('small', {}, dotted(point.status !== 'pending' && point.status && words(point.status), point.reason, point.note))),
      h('small', {}, ['Pickup', ...trip.stops.map((_, n) => `Stop ${n + 1}`), 'Drop-off'][i])))),
    facts([
      ['Pickup time', due(trip.pickup_at, open)], ['Ready', due(trip.ready_at, open)], ['Deliver by', due(trip.deliver_by, open)],
      ['Car arrives', trip.status !== 'arrived' && due(trip.pickup_eta, open)], ['Drop-off expected', due(trip.dropoff_eta, open)],
      ['Rider', opener('rider', trip.rider_id)], ['Contact', dotted(contact?.name, contact?.phone)],
      ['Driver', opener('driver', trip.driver_id)], ['Named driver', !trip.driver_id && opener('driver', trip.named_driver_id)],
      ['Vehicle', vehicle && opener('vehicle', vehicle.id, dotted(vehicle.plate || vehicle.id, [vehicle.colour, vehicle.make, vehicle.model].join(' ').trim()))],
      ['Needs', dotted(trip.seats > 1 && plural(trip.seats, 'seat'), ...trip.requires)], ['Note', trip.note],
      ['City', trip.city?.name || trip.city?.id], ['Booked', when(trip.created_at)],
    ]),
    actions(
      open && h('a', { class: 'button', ...toDetail({ edit: id }), 'data-key': 'edit' }, 'Edit'),
      open && trip.status !== 'in_progress' &&
        h('a', { class: 'button', ...toDetail({ assign: id }), 'data-key': 'assign' }, trip.driver_id || trip.named_driver_id ? 'Change driver' : 'Assign driver'),
      ...buttonsFor(tripActions, trip, changed)),
  ];
}

/** Changes of status and edits, in order. @param {Trip} trip */
function describeHistory({ history, edits = [] }) {
  /** @param {{by: string, actor?: string}} change */
  const who = ({ by, actor }) => (actor || by === 'rider' || by === 'operator') && `by ${actor ?? `the ${by}`}`;
  // A booking counts as the rider's, whoever took it.
  return [
    ...history.map((c, i) => ({ time: c.time, title: words(c.status), tone: statusTones[c.status], text: dotted(c.driver_id, i > 0 && who(c), c.reason) })),
    ...edits.map((e) => ({ time: e.time, title: 'Edited', tone: 'muted', text: dotted(who(e), e.fields.join(', ').replaceAll('_', ' ')) })),
  ].sort((a, b) => Date.parse(a.time) - Date.parse(b.time)).map(({ time, title, tone, text }) =>
    h('li', {}, h('i', { class: 'dot', tone }), h('div', {}, h('b', {}, title), h('small', {}, text)), h('small', {}, exactly(time))));
}

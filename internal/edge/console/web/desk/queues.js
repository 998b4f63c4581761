// The desk: what needs a person, the bookings to come, and the latest trips. The first two are watched in every view.
/** @import {Panel} from '../lib/route.js' */
/** @import {Payment, StuckTrip, TripPage, UpcomingTrip} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { byId, h, show } from '../lib/dom.js';
import { address, clock, count, day, fromNow, minutes, when, words } from '../lib/format.js';
import { money } from '../lib/money.js';
import { dotted, note, pill, row, rows, statusPill, viewHeader } from '../lib/parts.js';
import { section } from '../lib/section.js';
import { tripRow } from './trips.js';

const everyMs = 4000, moneyEveryMs = 10_000, pageSize = 50, latestShown = 10;

/** Each reason and risk: its label, and what it means for a trip. @type {Record<string, string[]>} */
const troubles = {
  driver_silent: ['Driver silent'], // a trip's own words name the driver
  no_pickup: ['No pickup', 'The trip is stuck: it was accepted over an hour ago, and has not started.'],
  no_dropoff: ['No drop-off', 'The trip is stuck: it has been in progress for over six hours.'],
  overdue: ['Overdue', 'The trip is stuck: it is past a deadline that the cluster should have enforced.'],
  no_driver: ['No driver', 'The pickup is due, and no driver has been found.'],
  late: ['Late', 'The car will be late for the pickup.'],
  named_driver_unavailable: ['Driver away', 'The named driver is off shift, silent or in a car that does not fit.'],
  missed: ['Not served', 'No driver was found for this booking, and the search has ended. Tell the rider, or book it again.'],
  no_car_near: ['No car near', 'No car that fits is within reach of the pickup.'],
};

/** @type {{stuck: StuckTrip[], upcoming: UpcomingTrip[], missed: UpcomingTrip[], held: number, failed: number}} */
const found = { stuck: [], upcoming: [], missed: [], held: 0, failed: 0 };
/** @type {ReturnType<typeof section>[]} */
let sections = [];
const calm = h('p', { class: 'empty', hidden: true }, 'No trip is stuck, no fare is held and no payment has failed.');
const missedRows = h('div', { id: 'missed' });

export function refreshQueues() { for (const queue of sections) queue.refresh(); }

/** @param {string} id of a trip */
const codesOf = (id) => [found.stuck.find((t) => t.id === id)?.reason, found.upcoming.find((t) => t.id === id)?.risk, found.missed.some((t) => t.id === id) ? 'missed' : ''];

/** What the queues know to be wrong with a trip. @param {string} id */
export const concerns = (id) => codesOf(id).flatMap((code) => troubles[code ?? '']?.[1] ?? []);

/** @param {string} id of a trip */
export const isSilent = (id) => codesOf(id).includes('driver_silent');

/** @param {string} code */
const troublePill = (code, tone = 'bad') => pill(troubles[code]?.[0] ?? words(code), tone);

/** @param {Partial<typeof found>} change */
function tally(change) {
  const { stuck, upcoming, missed, held, failed } = Object.assign(found, change);
  const total = new Set([...stuck, ...missed, ...upcoming.filter((t) => t.risk)].map((t) => t.id)).size + held + failed;
  calm.hidden = stuck.length + missed.length + held + failed > 0;
  show(byId('badge'), total > 0 && count(total));
  document.title = total > 0 ? `(${count(total)}) Hailring` : 'Hailring';
}

/** @param {HTMLElement[]} items @param {boolean} more */
const queue = (items, more) => [items.length > 0 && rows(items, ''), more && note('There may be more than these.')];

async function readStuck() {
  /** @type {{trips: StuckTrip[], partial: boolean}} */
  const { trips, partial } = await get('v1/console/stuck');
  tally({ stuck: trips });
  return queue(trips.map((t) => row({
    opens: { id: t.id }, title: t.rider_id, lines: [dotted(words(t.status), t.driver_id)], side: [troublePill(t.reason), h('small', {}, fromNow(t.since))],
  })), partial);
}

async function readHeld() {
  /** @type {TripPage} */
  const { trips, cursor } = await get('v1/trips', { review: 'pending', limit: pageSize });
  tally({ held: trips.length });
  return queue(trips.map((t) => row({
    opens: { id: t.id }, title: t.contact?.name || t.rider_id, lines: [dotted(t.quote && `Quoted ${money(t.quote.total, t.quote.currency)}`, t.driver_id)],
    side: [pill('Fare held', 'warn'), h('small', {}, fromNow(t.created_at))],
  })), cursor !== null);
}

async function readFailed() {
  /** @type {{payments: {trip_id: string, rider_id: string, currency: string, payment: Payment}[], cursor: string | null}} */
  const { payments, cursor } = await get('v1/payments', { limit: pageSize });
  tally({ failed: payments.length });
  return queue(payments.map(({ trip_id, rider_id, currency, payment }) => row({
    opens: { id: trip_id }, title: rider_id, lines: [words(payment.code ?? '')],
    side: [pill('Payment failed', 'bad'), h('small', {}, money(Math.abs(payment.owed), currency))],
  })), cursor !== null);
}

async function readUpcoming() {
  /** @type {{trips: UpcomingTrip[], missed: UpcomingTrip[], count: number, partial: boolean}} */
  const { trips, missed, count: all, partial } = await get('v1/console/upcoming');
  tally({ upcoming: trips, missed });
  show(missedRows, ...queue(missed.map((t) => row({
    opens: { id: t.id }, title: t.name || t.rider_id, lines: [address(t.pickup)], side: [troublePill('missed'), h('small', {}, `for ${when(t.pickup_at)}`)],
  })), false));
  /** @param {UpcomingTrip} t */
  const state = (t) => (t.risk === 'late' && t.pickup_eta ? pill(`${minutes((Date.parse(t.pickup_eta) - Date.parse(t.pickup_at)) / 1000)} late`, 'bad')
    : t.risk ? troublePill(t.risk, t.status === 'scheduled' ? 'warn' : 'bad') : t.status !== 'scheduled' && statusPill(t.status));
  return [
    rows(trips.map((t) => row({
      opens: { id: t.id }, lead: h('div', { class: 'lead' }, h('b', {}, clock(t.pickup_at)), h('small', {}, day(t.pickup_at) || fromNow(t.pickup_at))),
      title: t.name || t.rider_id, lines: [address(t.pickup)], side: [state(t), h('small', {}, t.driver_id)],
    })), 'Nothing is booked ahead.'),
    all > trips.length && note(`These are the ${count(trips.length)} soonest of ${count(all)}.`),
    partial && note('Some bookings or drivers could not be read.'),
  ];
}

export function watchQueues() {
  const always = { signal: new AbortController().signal, unseen: true }; // the tab's title shows the count
  sections = [
    section({ name: 'the stuck trips', everyMs, ...always }, readStuck),
    section({ name: 'the held fares', everyMs: moneyEveryMs, ...always }, readHeld),
    section({ name: 'the failed payments', everyMs: moneyEveryMs, ...always }, readFailed),
    section({ name: 'the bookings', title: 'Upcoming', everyMs, ...always }, readUpcoming),
  ];
}

/** @type {Panel} */
export function deskPanel(_, signal) {
  refreshQueues();
  return [
    viewHeader('Desk'), h('h3', {}, 'Needs a person'), calm, missedRows, ...sections,
    section({ name: 'the latest trips', title: 'Latest trips', everyMs, signal }, async () => {
      /** @type {TripPage} */
      const { trips } = await get('v1/trips', { limit: latestShown });
      return [rows(trips.map(tripRow), 'No trip has been booked yet.')];
    }),
  ];
}

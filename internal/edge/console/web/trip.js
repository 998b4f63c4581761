// @ts-check
// One trip: its history, trail, fare and explanation.
/** @import {Child} from './dom.js' */
/** @import {LiveMap} from './map.js' */
/** @import {Candidate, Change, Fare, Trip} from './types.js' */
import { actionsFor, closeAction, confirmAction } from './actions.js';
import { get, poll, tripPath } from './api.js';
import { button, byId, h, show } from './dom.js';
import { distance, duration, sentence, statusTones, words } from './format.js';
import { money } from './money.js';
import { statusPill } from './trips.js';

const everyMs = 1000;

/** @typedef {{geometry: {coordinates: number[][]} | null, properties: {distance_m: number}}} Trail */

/** @type {Record<string, string>} */
const bases = {
  quote: 'the quoted route', trail: 'the recorded drive', direct: 'the direct route', seen: 'the part of the drive that was seen',
  operator: 'an operator’s decision', fee: 'no drive',
};

/** @param {LiveMap} map @returns {(id: string) => void} opens a trip, or with '' closes it */
export function startTrip(map) {
  let openId = '';
  /** A button outlives a refresh, so it must not keep the trip that it was made from. @type {Trip} */
  let latest;
  /** @param {Trip} trip */
  const buttons = (trip) => actionsFor(trip).map((action) => button(action.label, { 'data-key': action.route }, () => {
    show(byId('trip-outcome'));
    confirmAction(action, latest, (outcome) => {
      if (openId === trip.id) show(byId('trip-outcome'), outcome);
      refresh();
    });
  }));
  const refresh = poll(everyMs, async () => {
    const id = openId;
    if (!id) return;
    /** @type {Trip} */
    const trip = await get(tripPath(id));
    // The trip is worth showing even if these cannot be read just now.
    const [trail, explanation] = await Promise.all([
      /** @type {Promise<Trail>} */ (get(`${tripPath(id)}/trail`)).catch(() => null),
      /** @type {Promise<{candidates: Candidate[]}>} */ (get(`${tripPath(id)}/explain`)).catch(() => null),
    ]);
    if (id !== openId) return;
    latest = trip;
    map.setFocus({ trip, trail: trail?.geometry?.coordinates.map(([lng, lat]) => ({ lat, lng })) ?? [] });
    show(byId('trip-note'));
    show(byId('trip'), ...describe(trip, trail, buttons(trip)), ...describeFare(trip), ...describeChoice(explanation?.candidates ?? []));
  }, (problem) => show(byId('trip-note'), sentence(problem.message)));

  return (id) => {
    openId = id;
    closeAction();
    map.setFocus(null);
    show(byId('trip'));
    show(byId('trip-outcome'));
    show(byId('trip-note'));
    refresh();
  };
}

/** Rows with no value are left out. @param {[Child, Child][]} rows */
const facts = (rows) => h('dl', { class: 'facts' },
  ...rows.filter(([, value]) => value).flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]));

/** @param {Trip} trip @param {Trail | null} trail @param {Child[]} buttons */
function describe(trip, trail, buttons) {
  const points = trail?.geometry?.coordinates.length;
  return [
    h('header', {}, h('h2', {}, `${words(trip.kind)} for ${trip.rider_id}`), statusPill(trip.status)),
    h('code', {}, trip.id),
    facts([
      ['Driver', trip.driver_id], ['Vehicle', trip.vehicle?.id], ['City', trip.city?.name || trip.city?.id],
      ['Requested', new Date(trip.created_at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' })],
      ['Trail', points ? `${points} points` : ''],
    ]),
    h('div', { class: 'actions' }, ...buttons),
    h('h3', {}, 'History'),
    h('ol', { class: 'history' }, ...trip.history.map(describeChange)),
  ];
}

/** @param {Change} change */
function describeChange({ status, time, by, driver_id, actor, reason }) {
  const who = by === 'system' || by === 'driver' ? driver_id : `by ${actor ?? `the ${by}`}`;
  return h('li', {},
    h('i', { class: 'dot', tone: statusTones[status] }),
    h('div', {}, h('b', {}, words(status)), ' ', h('small', {}, [who, reason].filter(Boolean).join(' · '))),
    h('time', { datetime: time }, new Date(time).toLocaleTimeString()));
}

/** @param {Trip} trip */
function describeFare({ fare: billed, quote, payment, status }) {
  const fare = billed ?? (['completed', 'cancelled', 'unmatched'].includes(status) ? null : quote);
  if (!fare) return [];
  /** @param {number} amount */
  const cost = (amount) => money(amount, fare.currency);
  return [
    h('h3', {}, billed ? 'Fare' : 'Quote'),
    facts([
      ...fare.items.map((item) => /** @type {[Child, Child]} */ ([words(item.name), cost(item.amount)])),
      [h('b', {}, 'Total'), h('b', {}, cost(fare.total))],
      ['Tipped', payment.tipped > 0 && cost(payment.tipped)],
      ['Refunded', payment.refunded > 0 && cost(payment.refunded)],
      ['Payment', billed && words(payment.method) + (payment.status === 'none' ? '' : `, ${payment.status.replace('_', ' ')}`)],
    ]),
    h('p', { class: 'note' }, describeBasis(fare)),
  ];
}

/** @param {string} [cause] why a drive has no route */
const straight = (cause) => (cause ? `, by great circle (${words(cause).toLowerCase()})` : '');

/** @param {Fare} fare */
function describeBasis({ basis, distance_m, duration_s, fallback, no_route, fixed }) {
  if (fixed) return 'The price was fixed ahead.';
  const measures = basis === 'fee' ? '' : `: ${distance(distance_m)}, ${duration(duration_s)}`;
  return `Priced on ${bases[basis]}${measures}${straight(no_route)}.${fallback ? ` The trail was not used (${words(fallback).toLowerCase()}).` : ''}`;
}

/** @param {Candidate[]} candidates */
function describeChoice(candidates) {
  if (candidates.length === 0) return [];
  return [
    h('h3', {}, 'Drivers considered'),
    facts(candidates.map(({ driver_id, eta_s, outcome, no_route }) => {
      const tag = outcome === 'chosen' ? 'b' : 'span';
      return [h(tag, {}, driver_id), h(tag, {}, `${words(outcome)} · ${duration(eta_s)}${straight(no_route)}`)];
    })),
  ];
}

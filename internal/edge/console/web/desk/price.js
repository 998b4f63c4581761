// What a trip will be billed once a form is sent, and what the form must send for that.
/** @import {Fare, Point, Trip} from '../lib/types.js' */
import { call, invalid, orNone } from '../lib/api.js';
import { money, parseAmount } from '../lib/money.js';
import { dotted } from '../lib/parts.js';

/**
 * @typedef {{pickup: Point, stops: Point[], dropoff: Point, kind: string, seats: number, requires: string[], pickup_at?: string}} Journey
 * @typedef {{fixed: boolean, agreed: string, discount: string, code: string, requote: boolean}} Wish the form's fields about the price, as typed, and whether the node demands a quote
 * @typedef {{quote_id?: string, agreed_price?: number, discount?: object}} Deal the request's fields about the price
 * @typedef {{fare: Fare, label: string, deal: Deal}} Price
 */

/** @param {Point} point */
const bare = ({ lat, lng }) => ({ lat, lng });

/** @param {Omit<Journey, 'kind' | 'pickup_at'>} journey */
export const routeOf = ({ pickup, stops, dropoff }) => ({ pickup: bare(pickup), stops: stops.map(bare), dropoff: bare(dropoff) });

/** @param {Trip} trip @param {Journey} journey */
export const sameRoute = (trip, journey) => JSON.stringify(routeOf(trip)) === JSON.stringify(routeOf(journey));

/** In milliseconds, or 0 if there is none. @param {(string | null | undefined)[]} times */
const latest = (...times) => Math.max(...times.map((time) => (time ? Date.parse(time) : 0)));

/** @param {Omit<Journey, 'pickup_at'>} journey @param {number} atMs 0 for now @param {object} [more] @returns {Promise<Fare | null>} null with no tariff */
const quote = (journey, atMs, more) => orNone(call('POST', 'v1/quotes', {
  body: { ...routeOf(journey), kind: journey.kind, seats: journey.seats, requires: journey.requires, pickup_at: atMs ? new Date(atMs) : undefined, ...more },
}));

/** A quote for a given drive has no surge, and does not vary with the traffic. @param {Fare} fare */
const driveOf = ({ distance_m, duration_s }) => ({ distance_m: Math.max(distance_m, 1), duration_s: Math.max(duration_s, 1) });

/** Whether an edit leaves a trip its price, by the node's rules. @param {Trip} trip @param {Fare} booked @param {Journey} journey */
async function keepsPrice(trip, booked, journey) {
  if (!sameRoute(trip, journey)) return false;
  const due = latest(journey.pickup_at, trip.ready_at), retimed = due !== latest(trip.pickup_at, trip.ready_at);
  if (!retimed && journey.seats === trip.seats && String(journey.requires) === String(trip.requires)) return true;
  if (!booked.fixed) return false;
  if (booked.items.some((item) => item.name === 'agreed_price')) return true;
  const then = latest(trip.pickup_at, trip.ready_at, trip.created_at);
  const [before, after] = await Promise.all([quote(trip, then, driveOf(booked)), quote(journey, retimed ? Math.max(due, Date.now()) : then, driveOf(booked))]);
  return before?.total === after?.total;
}

/** @param {Wish} wish @param {string} currency */
function discountOf({ discount, code }, currency) {
  if (!discount) throw invalid('give the discount that the code stands for, such as 10%');
  const [, percent] = discount.match(/^(\d+(?:\.\d+)?) *%$/) ?? [];
  return percent ? { code, percent: Number(percent) } : { code, amount: parseAmount(discount, currency, 'the discount') };
}

/** @param {Journey} journey @param {Wish} wish @param {Trip | null} trip that is edited @returns {Promise<Price | null>} null with no tariff */
export async function priceOf(journey, wish, trip) {
  const booked = trip?.quote;
  if (trip && booked && !wish.agreed && !wish.requote && (booked.fixed || !wish.fixed) && await keepsPrice(trip, booked, journey)) {
    return { fare: booked, label: booked.fixed ? 'Fixed, as booked' : 'Estimate, metered', deal: {} };
  }
  // A quote for a time that has passed cannot be booked.
  const due = latest(journey.pickup_at, trip?.ready_at), at = due > Date.now() ? due : 0;
  let fare = await quote(journey, at);
  if (!fare && (wish.agreed || wish.discount || wish.code)) throw invalid('no tariff covers the pickup, so a price or a discount has no currency');
  if (!fare) return null;
  // The API does not give the terms of a trip's discount, which it keeps.
  const less = booked?.items.some((item) => /^discount(:|$)/.test(item.name)) && 'before its discount';
  if (wish.agreed) {
    const total = parseAmount(wish.agreed, fare.currency, 'the agreed price');
    return { fare: { ...fare, total, surge: 0, fixed: true }, label: dotted('Agreed', less), deal: { agreed_price: total } };
  }
  // Only a booking that names a quote pays its surge.
  const discount = wish.discount || wish.code ? discountOf(wish, fare.currency) : undefined, drive = !wish.fixed && fare.surge ? driveOf(fare) : null;
  if (discount || drive) fare = await quote(journey, at, { discount, ...drive });
  if (!fare) return null;
  if (!wish.fixed) return { fare, label: dotted('Estimate, metered', less, Boolean(booked?.surge) && 'before its surge'), deal: { discount } };
  if (!fare.id) throw invalid('this price cannot be fixed. Untick the box to use the meter');
  return { fare: { ...fare, fixed: true }, label: dotted('Fixed', less), deal: { quote_id: fare.id, discount } };
}

/** What to add to a confirmation if the node's price is not the fixed one that was shown. @param {Price | null} shown @param {Partial<Trip>} trip */
export function surprise(shown, { quote: billed }) {
  if (!shown?.fare.fixed || !billed || billed.fixed && billed.total === shown.fare.total) return '';
  return billed.fixed ? ` The price is ${money(billed.total, billed.currency)}.` : ' The trip is now metered. Edit it to fix the price again.';
}

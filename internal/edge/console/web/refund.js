// @ts-check
// Refunding at most once. A refund whose reply was lost keeps its idempotency key,
// in every tab and through reloads, until the node has said what became of it.
/** @import {Payment, Trip} from './types.js' */
import { call, get, newKey, Problem, tripPath } from './api.js';
import { money } from './money.js';

/** @typedef {{key: string, amount: number, reason: string}} Refund */

const wentThrough = 'The first refund went through, so nothing more was refunded.';

/** @param {Trip} trip */
const storeKey = (trip) => `hailring.refund.${trip.id}`;

/** @param {Trip} trip @returns {Refund | null} */
export const unansweredRefund = (trip) => JSON.parse(localStorage.getItem(storeKey(trip)) ?? 'null');

/**
 * @param {Trip} trip @param {number} amount in minor units @param {string} reason
 * @returns {Promise<string>} what happened
 */
export async function refund(trip, amount, reason) {
  /** @type {Trip} */
  const { payment: before, fare } = await get(tripPath(trip.id));
  const currency = fare?.currency ?? '', left = before.paid - before.refunded;
  const tooLarge = new Problem(409, `cannot refund ${money(amount, currency)}: ${money(left, currency)} is left to refund`);
  const earlier = unansweredRefund(trip), key = earlier?.key ?? newKey();
  // The earlier refund may be why so little is left, and only the node can tell.
  if (amount > (earlier ? before.paid : left)) throw tooLarge;

  localStorage.setItem(storeKey(trip), JSON.stringify({ key, amount, reason }));
  let repeated = true;
  try {
    /** @type {{payment: Payment}} */
    const { payment } = await call('POST', `${tripPath(trip.id)}/refunds`, { body: { amount, reason }, key });
    repeated = payment.refunded - before.refunded < amount;
  } catch (error) {
    if (!(error instanceof Problem) || !error.refused) throw error;
    if (error.code !== 'idempotency_key_reused') {
      if (earlier) localStorage.setItem(storeKey(trip), JSON.stringify(earlier));
      else localStorage.removeItem(storeKey(trip));
      // The node speaks in minor units.
      error.message = error.message.replace(/(?<=multiple of )\d+/, (step) => money(Number(step), currency));
      throw error.code === 'refund_too_large' ? tooLarge : error;
    }
  }
  localStorage.removeItem(storeKey(trip));
  return repeated ? wentThrough : `Refunded ${money(amount, currency)}.`;
}

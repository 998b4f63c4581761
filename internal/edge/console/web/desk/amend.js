// Moving a trip's money at most once. A request whose reply was lost keeps its idempotency key,
// in every tab and through reloads, until the node has said what became of it.
/** @import {Entry, Trip} from '../lib/types.js' */
import { call, get, newKey, pathOf, problemOf } from '../lib/api.js';

/** @typedef {{amount: number, reason: string, party?: string, driver_share?: boolean}} Amendment */

/** @param {Trip} trip @param {string} route */
const storeKey = (trip, route) => `hailring.${route}.${trip.id}`;

/** @param {Trip} trip @param {string} route such as refunds @returns {{key: string, body: Amendment} | null} */
export const unanswered = (trip, route) => JSON.parse(localStorage.getItem(storeKey(trip, route)) ?? 'null');

/** @param {string} tripId */
export async function entriesOf(tripId) {
  const all = [];
  for (let cursor = /** @type {string | null} */ (''); cursor !== null;) {
    /** @type {{entries: Entry[], cursor: string | null}} */
    const page = await get('v1/ledger', { trip_id: tripId, cursor });
    all.push(...page.entries);
    cursor = page.cursor;
  }
  return all;
}

/**
 * @param {Trip} trip @param {string} route @param {Amendment} body
 * @returns {Promise<boolean>} false if an unanswered request turns out to have gone through, in place of this one
 */
export async function amend(trip, route, body) {
  const earlier = unanswered(trip, route), key = earlier?.key ?? newKey(), stored = storeKey(trip, route);
  const postings = earlier ? (await entriesOf(trip.id)).at(-1)?.posting ?? 0 : 0;
  localStorage.setItem(stored, JSON.stringify({ key, body }));
  let made = false;
  try {
    /** @type {{entries: Entry[]}} */
    const { entries } = await call('POST', `${pathOf('trips', trip.id)}/${route}`, { body, key });
    made = entries[0].posting > postings;
  } catch (error) {
    const problem = problemOf(error);
    if (!problem.refused) throw problem;
    if (problem.code !== 'idempotency_key_reused') {
      if (earlier) localStorage.setItem(stored, JSON.stringify(earlier));
      else localStorage.removeItem(stored);
      throw problem;
    }
  }
  localStorage.removeItem(stored);
  return made;
}

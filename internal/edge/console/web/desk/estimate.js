// A trip's price and arrival time, as they stand before it is booked or changed.
/** @import {Arrivals, Trip} from '../lib/types.js' */
/** @import {Journey, Price, Wish} from './price.js' */
import { get, invalid, problemOf } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { clock, distance, minutes, when } from '../lib/format.js';
import { money } from '../lib/money.js';
import { dotted, note } from '../lib/parts.js';
import { section } from '../lib/section.js';
import { priceOf, routeOf } from './price.js';

const arrivalEveryMs = 5000;
const notYet = invalid('the price has not come yet');

export class Estimate {
  element = h('div', { class: 'estimate' });
  /** An error until it has come, and null if no tariff applies. @type {Price | Error | null} */
  #price = notYet;
  #asked = '';
  #asking = new AbortController();

  /** Asks again if the question is another. @param {Journey | null} journey @param {Wish} wish @param {Trip | null} trip that is edited */
  update(journey, wish, trip) {
    const body = journey && { ...journey, ...routeOf(journey) }, asked = JSON.stringify([body, wish]);
    if (asked === this.#asked) return;
    this.stop();
    this.#asked = asked;
    if (!body) return this.element.replaceChildren(note('The price and the arrival time appear here.'));
    const { signal } = this.#asking = new AbortController();
    this.element.replaceChildren(section({ name: 'the price', signal }, async () => {
      const price = await priceOf(body, wish, trip).catch(problemOf);
      if (!signal.aborted) this.#price = price;
      if (price instanceof Error) throw price;
      if (!price) return [h('b', {}, 'No price'), h('small', {}, 'No tariff covers the pickup')];
      const { fare, label } = price;
      return [
        h('b', { id: 'price' }, money(fare.total, fare.currency)),
        h('small', {}, dotted(label, distance(fare.distance_m), `${minutes(fare.duration_s)} drive`, fare.surge ? `surge ${fare.surge.toLocaleString()}×` : '')),
      ];
    }));
    if (!trip) this.element.append(section({ name: 'the arrival time', everyMs: arrivalEveryMs, signal }, () => describeArrival(body)));
  }

  /** Forgets the journey, so that the next update asks anew. */
  stop() {
    this.#asking.abort();
    [this.#asked, this.#price] = ['', notYet];
  }

  /** Nothing is confirmed at a price that nobody has seen. */
  require() {
    if (this.#price instanceof Error) throw this.#price;
    return this.#price;
  }
}

/** @param {Journey} journey */
async function describeArrival({ pickup, seats, requires, pickup_at }) {
  /** @type {Arrivals} */
  const { drivers: [first], partial } = await get('v1/arrivals', { ...pickup, seats, requires: requires.join(',') });
  const none = partial ? 'Drivers could not be read' : 'None that fits is in reach now';
  if (pickup_at) return [h('b', { id: 'arrival' }, when(pickup_at)), h('small', {}, first ? `A car is ${minutes(first.eta_s)} away now` : `No car: ${none.toLowerCase()}`)];
  if (!first) return [h('b', { id: 'arrival', class: 'error' }, partial ? 'Unknown' : 'No car'), h('small', {}, none)];
  return [h('b', { id: 'arrival' }, minutes(first.eta_s)), h('small', {}, `Car there by ${clock(Date.now() + first.eta_s * 1000)}`)];
}

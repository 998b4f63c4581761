// A trip's price and arrival time, as they stand before it is booked or changed.
/** @import {Arrivals, Fare, Point} from '../lib/types.js' */
import { call, get, invalid, orNone } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { clock, distance, minutes, when } from '../lib/format.js';
import { money } from '../lib/money.js';
import { dotted, note } from '../lib/parts.js';
import { section } from '../lib/section.js';

const arrivalEveryMs = 5000;

/** @typedef {{pickup: Point, stops: Point[], dropoff: Point, kind: string, seats: number, requires: string[], pickup_at?: string}} Journey */

/** @param {Point} point */
const bare = ({ lat, lng }) => ({ lat, lng });

export class Estimate {
  element = h('div', { class: 'estimate' });
  /** Undefined until it has come, and null if no tariff applies. @type {Fare | null | undefined} */
  #fare;
  #asked = '';
  #asking = new AbortController();

  /** Asks again if the journey is another. @param {Journey | null} journey @param {boolean} withArrival */
  update(journey, withArrival) {
    const body = journey && { ...journey, pickup: bare(journey.pickup), stops: journey.stops.map(bare), dropoff: bare(journey.dropoff) };
    if (JSON.stringify(body) === this.#asked) return;
    this.stop();
    this.#asked = JSON.stringify(body);
    if (!body) return this.element.replaceChildren(note('The price and the arrival time appear here.'));
    const { signal } = this.#asking = new AbortController();
    this.element.replaceChildren(section({ name: 'the price', signal }, async () => {
      /** @type {Fare | null} */
      const fare = await orNone(call('POST', 'v1/quotes', { body }));
      if (!signal.aborted) this.#fare = fare;
      if (!fare) return [h('b', {}, 'No price'), h('small', {}, 'No tariff covers the pickup')];
      return [
        h('b', { id: 'price' }, money(fare.total, fare.currency)),
        h('small', {}, dotted(distance(fare.distance_m), `${minutes(fare.duration_s)} drive`, fare.surge ? `surge ${fare.surge.toLocaleString()}×` : '')),
      ];
    }));
    if (withArrival) this.element.append(section({ name: 'the arrival time', everyMs: arrivalEveryMs, signal }, () => describeArrival(body)));
  }

  /** Forgets the journey, so that the next update asks anew. */
  stop() {
    this.#asking.abort();
    [this.#asked, this.#fare] = ['', undefined];
  }

  /** Nothing is confirmed at a price that nobody has seen. */
  require() {
    if (this.#fare === undefined) throw invalid('the price has not come yet');
    return this.#fare;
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

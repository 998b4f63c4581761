// The fare of a sample trip under a tariff as it is being edited. The node prices it, by the rules that bill real trips.
/** @import {Fare} from '../lib/types.js' */
/** @import {Tariff} from './tariffs.js' */
import { fareItems } from '../desk/story.js';
import { call } from '../lib/api.js';
import { h, select } from '../lib/dom.js';
import { localTime } from '../lib/format.js';
import { money } from '../lib/money.js';
import { facts, field } from '../lib/parts.js';
import { section } from '../lib/section.js';

/** @param {() => Tariff} edited @param {() => Tariff | undefined} saved @param {AbortSignal} signal */
export function sampler(edited, saved, signal) {
  const km = h('input', { name: 'sample_km', type: 'number', min: 0, max: 10_000, step: 'any', value: 5 });
  const minutes = h('input', { name: 'sample_minutes', type: 'number', min: 0, max: 10_000, step: 'any', value: 12 });
  const seats = h('input', { name: 'sample_seats', type: 'number', min: 1, max: 100, value: 1 });
  const kind = select({ name: 'sample_kind' }, { ride: 'Ride', pool: 'Shared ride', delivery: 'Delivery' });
  const time = h('input', { name: 'sample_time', type: 'datetime-local', value: localTime(Date.now()) }), result = h('div');
  let asking = new AbortController();

  /** @param {Tariff} tariff @returns {Promise<Fare>} */
  const price = (tariff) => call('POST', 'v1/fares/sample', {
    body: {
      tariff, distance_m: Math.round(1000 * km.valueAsNumber || 0), duration_s: Math.round(60 * minutes.valueAsNumber || 0),
      kind: kind.value, seats: seats.valueAsNumber || 1, pickup_at: time.value ? new Date(time.value).toISOString() : undefined,
    },
  });

  return {
    element: h('div', { id: 'sample' }, h('h3', {}, 'Sample fare'),
      h('div', { class: 'grid' }, field('Kilometres', km), field('Minutes', minutes), field('Service', kind), field('Seats', seats), field('Pickup time', time, { class: 'field whole' })),
      result),
    update() {
      asking.abort();
      asking = new AbortController();
      result.replaceChildren(section({ name: 'the sample', signal: AbortSignal.any([signal, asking.signal]) }, async () => {
        const inForce = saved(), [fare, before] = await Promise.all([price(edited()), inForce && price(inForce)]);
        return [fareItems(fare), facts([
          ['The firm’s part', money(fare.commission ?? 0, fare.currency)],
          ['Under the saved tariff', before && (before.total !== fare.total || before.currency !== fare.currency) && money(before.total, before.currency)],
        ])];
      }));
    },
  };
}

// Giving a trip to a driver who is picked by arrival time, or by id.
/** @import {Panel} from '../lib/route.js' */
/** @import {Arrivals, Trip} from '../lib/types.js' */
import { call, get, pathOf } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { button, h } from '../lib/dom.js';
import { address, distance, minutes, when } from '../lib/format.js';
import { detailHeader, dotted, field, note, row, rows } from '../lib/parts.js';
import { detailLink, go } from '../lib/route.js';
import { section } from '../lib/section.js';
import { map } from '../map/map.js';
import { subjectOf, titleOf } from './actions.js';
import { refreshQueues } from './queues.js';

const everyMs = 3000;

/** @type {Panel} */
export function assignPanel({ assign: id }, signal) {
  const path = pathOf('trips', id);
  signal.addEventListener('abort', () => { map.setFocus(null); map.setDriver(''); });

  /** @param {Trip} trip @param {string} driverId */
  function offer(trip, driverId) {
    const reason = h('input', { id: 'reason', maxlength: 1024, autocomplete: 'off' }), later = trip.status === 'scheduled';
    const text = later ? `${driverId} is offered the trip first, when it is due.`
      : `${driverId} gets the offer now${trip.driver_id ? `, and ${trip.driver_id} loses the trip` : ''}.`;
    map.setDriver(driverId);
    ask({ title: 'Assign driver', subject: subjectOf(trip), text, fields: [field('Reason, if any', reason)] }, async (key) => {
      await call('POST', `${path}/assign`, { body: { driver_id: driverId, reason: reason.value.trim() }, key });
      if (!signal.aborted) go(detailLink({ id }));
      refreshQueues();
      return later ? `The booking now names ${driverId}.` : `Offered to ${driverId}.`;
    });
  }

  return [detailHeader('Choose a driver', { id }), section({ name: 'the trip', signal }, async () => {
    /** @type {Trip} */
    let trip = await get(path);
    const drivers = section({ name: 'the drivers', title: 'Soonest at the pickup', everyMs, signal }, async () => {
      /** @type {[Trip, Arrivals]} */
      const [latest, arrivals] = await Promise.all([get(path), get(`${path}/arrivals`)]);
      if (signal.aborted) return [];
      map.setFocus({ trip: trip = latest, trail: [] });
      return [arrivals.partial && note('Some drivers could not be read.'), rows(arrivals.drivers.map((d) => row({
        lead: h('b', { class: 'lead' }, minutes(d.eta_s)), title: d.driver_id, lines: [dotted(distance(d.distance_m), d.vehicle_id, d.busy && 'has another trip')],
        side: [button('Assign', { 'data-key': `assign ${d.driver_id}`, 'aria-label': `Assign ${d.driver_id}` }, () => offer(trip, d.driver_id))],
      })), 'No other driver in reach could take this trip now.')];
    });
    const other = h('input', { id: 'other-driver', required: true, maxlength: 128, pattern: '.*\\S.*', placeholder: 'Driver’s id', 'aria-label': 'Driver’s id', autocomplete: 'off' });
    const form = h('form', { class: 'filters' }, other, h('button', {}, 'Assign'));
    form.onsubmit = (event) => {
      event.preventDefault();
      offer(trip, other.value.trim());
    };
    return [
      h('p', { class: 'subject' }, h('b', {}, titleOf(trip)), h('small', {}, dotted(address(trip.pickup), trip.pickup_at && when(trip.pickup_at)))),
      drivers, h('h3', {}, 'Any other driver'), form,
    ];
  })];
}

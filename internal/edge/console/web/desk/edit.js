// Changing a trip. Only what was edited is sent, and never over someone else's edit of the same thing.
/** @import {Panel} from '../lib/route.js' */
/** @import {Point, Trip} from '../lib/types.js' */
import { call, get, pathOf, Problem } from '../lib/api.js';
import { toast } from '../lib/dialog.js';
import { h } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { detailHeader } from '../lib/parts.js';
import { detailLink, go, toDetail } from '../lib/route.js';
import { section } from '../lib/section.js';
import { map } from '../map/map.js';
import { TripForm } from './form.js';
import { surprise } from './price.js';
import { refreshQueues } from './queues.js';

/**
 * The fields that the form edits, in one spelling, so that they can be compared.
 * @param {Pick<Trip, 'pickup' | 'stops' | 'dropoff' | 'seats' | 'requires' | 'contact' | 'note'> & {pickup_at?: string | null}} trip
 * @returns {Record<string, Point | object | string | number | null>}
 */
const editable = ({ pickup, stops, dropoff, pickup_at, seats, requires, contact, note }) => ({
  pickup, stops, dropoff, seats, requires, pickup_at: pickup_at ?? null, note: note || null,
  contact: contact?.name || contact?.phone ? { name: contact.name ?? '', phone: contact.phone ?? '' } : null,
});

/** @param {ReturnType<typeof editable>} a @param {ReturnType<typeof editable>} b */
const differences = (a, b) => Object.keys(a).filter((name) => JSON.stringify(a[name]) !== JSON.stringify(b[name]));

/** @type {Panel} */
export function editPanel({ edit: id }, signal) {
  const path = pathOf('trips', id);
  return [detailHeader('Edit trip', { id }), section({ name: 'the trip', signal }, async () => {
    /** @type {Trip} */
    const trip = await get(path);
    if (signal.aborted) return []; // the map may be another panel's by now
    const form = new TripForm(trip, {
      label: 'Save changes', leave: h('a', { class: 'button', ...toDetail({ id }) }, 'Back'),
      async prepare() {
        const wanted = editable(form.read()), edited = differences(editable(trip), wanted);
        const price = form.price(), body = { ...Object.fromEntries(edited.map((name) => [name, wanted[name]])), ...price?.deal };
        // The version also counts the driver's actions, which are no reason to refuse.
        /** @type {Trip} */
        const latest = await get(path);
        const clash = differences(editable(trip), editable(latest)).find((name) => edited.includes(name));
        if (clash) throw new Problem(409, `someone else has changed the ${words(clash).toLowerCase()} meanwhile. Go back to see it`);
        return async (key) => {
          /** @type {Trip} */
          const saved = await call('PATCH', path, { body, key, version: latest.version });
          toast(`The changes are saved.${surprise(price, saved)}`);
          refreshQueues();
          if (form.isOpen) go(detailLink({ id }));
        };
      },
    });
    form.open(signal);
    map.reveal([trip.pickup, ...trip.stops, trip.dropoff]);
    return [form.element];
  })];
}

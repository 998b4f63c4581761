// One driver, rider or vehicle: who they are, what they hold, and their trips.
/** @import {Child} from '../lib/dom.js' */
/** @import {Panel} from '../lib/route.js' */
/** @import {Driver, Profile, TripPage, Vehicle} from '../lib/types.js' */
import { get, orNone, pathOf } from '../lib/api.js';
import { button, h, show } from '../lib/dom.js';
import { fromNow, plural, when, words } from '../lib/format.js';
import { money } from '../lib/money.js';
import { actions, banner, detailHeader, facts, note, opener, pill, statusPill } from '../lib/parts.js';
import { linkTo } from '../lib/route.js';
import { section } from '../lib/section.js';
import { map } from '../map/map.js';
import { startBooking } from './booking.js';
import { describeVehicle } from './people.js';
import { personButtons } from './standing.js';
import { tripRows } from './trips.js';

const everyMs = 3000, tripsShown = 10;

/** @typedef {{status: string, requested_at: string, done_at?: string, reason?: {detail: string}}} Erasure */

/** @type {Panel} */
export const driverPanel = ({ driver }, signal) => personPanel('driver', driver, signal);
/** @type {Panel} */
export const riderPanel = ({ rider }, signal) => personPanel('rider', rider, signal);

/** @param {'driver' | 'rider'} role @param {string} id @param {AbortSignal} signal @returns {Child[]} */
function personPanel(role, id, signal) {
  const path = pathOf(`${role}s`, id), header = detailHeader(id);
  let located = false;
  signal.addEventListener('abort', () => map.setDriver(''));

  const main = section({ name: `the ${role}`, everyMs, signal }, async () => {
    /** @type {[Profile | null, Driver | null, Erasure | null]} */
    const [profile, driver, erasure] = await Promise.all([orNone(get(`${path}/profile`)), role === 'driver' ? orNone(get(path)) : null, orNone(get(`${path}/erasure`))]);
    if (signal.aborted) return [];
    show(header.children[0], profile?.name || id);
    if (driver?.location) {
      map.setDriver(id);
      if (!located) map.reveal([driver.location]);
      located = true;
    }
    return [
      h('p', { class: 'summary' }, driver ? statusPill(driver.status) : pill(words(role), 'muted'), profile?.suspended && pill('Suspended', 'bad'), h('code', {}, id)),
      h('div', {}, erasure && describeErasure(erasure)),
      facts([...describeDriver(driver), ...describeProfile(profile)]),
      actions(
        role === 'rider' && button('Book a ride', { 'data-key': 'book' }, () => startBooking({ rider: { id, name: profile?.name, phone: profile?.phone } })),
        ...personButtons({ role, id, profile, driver }, () => [main, balance, trips].forEach((part) => part.refresh()))),
    ];
  });
  const balance = section({ name: 'the balance', title: 'Balance', everyMs, signal }, async () => {
    /** @type {{balances: {currency: string, amount: number}[]}} */
    const { balances } = await get('v1/balances', { account: `${role}:${id}` });
    const open = balances.filter((b) => b.amount !== 0);
    return [open.length === 0 ? note('Nothing is owed either way.')
      : facts(open.map(({ currency, amount }) => [amount > 0 ? `The firm owes the ${role}` : `The ${role} owes the firm`, h('b', {}, money(Math.abs(amount), currency))]))];
  });
  const trips = section({ name: 'the trips', title: 'Trips', everyMs, signal }, async () => {
    /** @type {TripPage} */
    const page = await get('v1/trips', { [`${role}_id`]: id, limit: tripsShown });
    return [...tripRows(page), page.cursor && actions(h('a', { class: 'button', href: linkTo('trips', { by: `${role}_id`, q: id }) }, 'All their trips'))];
  });
  return [header, main, balance, trips];
}

/** @param {Driver | null} driver @returns {[Child, Child][]} */
const describeDriver = (driver) => (!driver ? [] : [
  ['Position', driver.location ? `Reported ${fromNow(driver.location.time)}` : 'None: the phone is silent'],
  ['Vehicle', opener('vehicle', driver.vehicle_id)],
  ['Airport queue', driver.queue && `${driver.queue.position} of ${driver.queue.length} at ${driver.queue.airport_id}`],
]);

/** @param {Profile | null} profile @returns {[Child, Child][]} */
const describeProfile = (profile) => (!profile ? [['Profile', 'None']] : [
  ['Phone', profile.phone], ['Language', profile.language],
  ['Rating', profile.rating && `${profile.rating.mean.toLocaleString()} from ${plural(profile.rating.count, 'trip')}`],
  ['Card', profile.card && 'On file'], ['May drive', profile.vehicles && (profile.vehicles.join(', ') || 'No vehicle')],
  ...Object.entries(profile.metadata),
]);

/** @param {Erasure} erasure */
function describeErasure({ status, requested_at, done_at, reason }) {
  if (status === 'done') return banner('muted', `All that was kept about this id until ${when(requested_at)} was erased ${fromNow(done_at ?? requested_at)}.`);
  return banner('warn', reason ? `The erasure is waiting: ${reason.detail}.` : 'The erasure is under way.');
}

/** @type {Panel} */
export const vehiclePanel = ({ vehicle: id }, signal) => [detailHeader(`Vehicle ${id}`), section({ name: 'the vehicle', everyMs, signal }, async () => {
  /** @type {Vehicle} */
  const vehicle = await get(pathOf('vehicles', id));
  return [facts([
    ['Plate', vehicle.plate], ['Car', describeVehicle(vehicle)], ['Seats', String(vehicle.seats)], ['Tags', vehicle.tags.join(', ')],
    ['Driver', opener('driver', vehicle.driver_id) || 'Nobody is on shift in it'],
  ])];
})];

// Finding a driver, a rider, a vehicle or a trip. With no search, the fleet is listed.
/** @import {Panel} from '../lib/route.js' */
/** @import {Driver, PersonFound, Trip, TripPage, Vehicle} from '../lib/types.js' */
import { get, orNone, pathOf } from '../lib/api.js';
import { h, select } from '../lib/dom.js';
import { plural, words } from '../lib/format.js';
import { actions, dotted, note, pill, row, rows, statusPill, viewHeader } from '../lib/parts.js';
import { go, listLink, toList } from '../lib/route.js';
import { section } from '../lib/section.js';
import { tripRow } from './trips.js';

const everyMs = 5000, pageSize = 40;
const lists = { '': 'All drivers', available: 'Available', on_trip: 'On a trip', paused: 'Paused', offline: 'Offline', vehicles: 'Vehicles' };

/** @param {Vehicle} vehicle */
export const describeVehicle = ({ colour, make, model }) => [colour, make, model].filter(Boolean).join(' ');

/** @param {Vehicle} v */
const vehicleRow = (v) => row({
  opens: { vehicle: v.id }, title: dotted(v.id, v.plate), lines: [dotted(describeVehicle(v), plural(v.seats, 'seat'), ...v.tags)], side: [h('small', {}, v.driver_id)],
});

/** @param {Driver} d */
const driverRow = (d) => row({
  opens: { driver: d.id }, title: d.id, lines: [dotted(d.vehicle_id, !d.location && d.status !== 'offline' && 'silent')], side: [statusPill(d.status)],
});

/** @type {Panel} */
export function peoplePanel({ q = '', list = '', cursor = '' }, signal) {
  const text = h('input', { id: 'people-text', type: 'search', value: q, maxlength: 128, 'aria-label': 'Search for', placeholder: 'Name, phone, plate or id', autocomplete: 'off' });
  const kind = select({ id: 'people-list', 'aria-label': 'List', hidden: q !== '' }, lists, list), form = h('form', { class: 'filters', role: 'search' }, text, kind);
  form.onsubmit = (event) => { event.preventDefault(); go(listLink({ q: text.value.trim() })); };
  text.oninput = () => { if (!text.value && q) go(listLink({})); };
  kind.onchange = () => go(listLink({ list: kind.value }));
  if (q) return [viewHeader('People'), form, ...search(q, signal)];
  return [viewHeader('People'), form, section({ name: 'the list', everyMs, signal }, async () => {
    /** @type {{drivers?: Driver[], vehicles?: Vehicle[], cursor: string | null}} */
    const page = await (list === 'vehicles' ? get('v1/vehicles', { cursor, limit: pageSize }) : get('v1/drivers', { status: list, cursor, limit: pageSize }));
    return [
      rows(page.drivers?.map(driverRow) ?? page.vehicles?.map(vehicleRow) ?? [], page.cursor ? 'None among these.' : 'None.'),
      actions(
        cursor && h('a', { class: 'button', ...toList({ list }) }, 'First page'),
        page.cursor && h('a', { class: 'button', 'data-key': 'next', ...toList({ list, cursor: page.cursor }) }, 'Next page')),
    ];
  })];
}

/** @param {string} q @param {AbortSignal} signal */
function search(q, signal) {
  return [
    section({ name: 'the people', title: 'Drivers and riders', signal }, async () => {
      /** Someone with no profile, position or open trip is found only by their whole id. @param {'driver' | 'rider'} role */
      const byId = async (role) => {
        if (q.includes('/')) return [];
        /** @type {[TripPage, Driver | null]} */
        const [{ trips }, driver] = await Promise.all([get('v1/trips', { [`${role}_id`]: q, limit: 1 }), role === 'driver' ? orNone(get(pathOf('drivers', q))) : null]);
        return trips.length > 0 || driver ? [{ role, id: q }] : [];
      };
      /** @type {[{people: PersonFound[], partial: boolean}, PersonFound[], PersonFound[]]} */
      const [{ people, partial }, ...exact] = await Promise.all([get('v1/console/people', { q }), byId('driver'), byId('rider')]);
      const all = [...exact.flat().filter((e) => !people.some((p) => p.role === e.role && p.id === e.id)), ...people];
      return [
        rows(all.map(({ role, id, name, phone }) => row({
          opens: { [role]: id }, title: name || id, lines: [dotted(name && id, phone !== id && phone)], side: [pill(words(role), role === 'driver' ? 'accent' : 'muted')],
        })), 'Nobody matches.'),
        partial && note('Not everyone could be searched. A whole id is always found.'),
      ];
    }),
    section({ name: 'the vehicles', title: 'Vehicles', signal }, async () => {
      /** @type {{vehicles: Vehicle[], cursor: string | null}} */
      const { vehicles, cursor } = await get('v1/vehicles', { search: q, limit: pageSize });
      return [rows(vehicles.map(vehicleRow), 'No vehicle matches.'), cursor && note('There may be more than these.')];
    }),
    /^[\w-]{12,}$/.test(q) && section({ name: 'the trip', signal }, async () => {
      /** @type {Trip | null} */
      const trip = await orNone(get(pathOf('trips', q)));
      return trip ? [h('h3', {}, 'Trip'), rows([tripRow(trip)], '')] : [];
    }),
  ];
}

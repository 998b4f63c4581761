// @ts-check
// What only `hailring demo` has: booking by a click, and killing its nodes.
/** @import {LiveMap} from './map.js' */
/** @import {Member, Point} from './types.js' */
import { call, get, newKey, poll, Problem } from './api.js';
import { button, hint } from './dom.js';
import { sentence } from './format.js';

const everyMs = 1000;
const invitation = 'Click the map to book a ride';

/** @param {unknown} error */
function complain(error) {
  if (!(error instanceof Problem)) throw error;
  hint(sentence(error.message));
}

/** @param {LiveMap} map */
export function startBooking(map) {
  /** @type {Point | null} */
  let pickup = null;
  /** @param {Point | null} point */
  function setPickup(point) {
    map.setPin(pickup = point);
    hint(point ? 'Now click where to go, or press Esc' : invitation);
  }
  /** @param {Point} from @param {Point} to */
  async function book(from, to) {
    const key = newKey(), body = { rider_id: `you-${key.slice(0, 5)}`, pickup: from, dropoff: to };
    /** @type {{id: string}} */
    const trip = await call('POST', 'v1/trips', { body, key });
    location.hash = `trips?id=${encodeURIComponent(trip.id)}`;
  }
  map.intercept = (point, onTrip) => {
    const from = pickup;
    if (!from && onTrip) return false;
    setPickup(from ? null : point);
    if (from) book(from, point).catch(complain);
    return true;
  };
  addEventListener('keydown', (event) => { if (event.key === 'Escape') setPickup(null); });
  setPickup(null);
}

/**
 * @param {() => void} changed
 * @returns {(node: Member) => HTMLElement | null} makes a node's button
 */
export function startSwitches(changed) {
  /** @type {{http: string, running: boolean}[]} */
  let processes = [];
  const refresh = poll(everyMs, async () => {
    const before = JSON.stringify(processes);
    processes = await get('demo/nodes');
    if (JSON.stringify(processes) !== before) changed();
  });
  return (node) => {
    const index = processes.findIndex((process) => process.http === node.http);
    if (index < 0) return null;
    const verb = processes[index].running ? 'kill' : 'revive';
    const attributes = { class: verb === 'kill' ? 'danger' : 'primary', 'data-key': node.id, 'aria-label': `${sentence(verb)} ${node.http}` };
    return button(sentence(verb), attributes, () => {
      hint(invitation);
      call('POST', `demo/nodes/${index + 1}/${verb}`).then(refresh, complain);
    });
  };
}

// Taking a booking. A form that is half filled in waits while the desk looks at something else.
/** @import {Panel} from '../lib/route.js' */
/** @import {PersonFound, Point, Trip} from '../lib/types.js' */
import { call, get, newKey, problemOf } from '../lib/api.js';
import { ask, toast } from '../lib/dialog.js';
import { button, byId, h, select, show } from '../lib/dom.js';
import { detailHeader, dotted, field } from '../lib/parts.js';
import { detailLink, go } from '../lib/route.js';
import { TripForm } from './form.js';
import { surprise } from './price.js';
import { refreshQueues } from './queues.js';

const pauseMs = 400, minPhoneDigits = 6, maxCallers = 3;

/** @typedef {Omit<PersonFound, 'role'>} Rider */

/** @type {TripForm | null} */
let draft = null;

// Only the form has the key that makes it safe to send a booking again.
addEventListener('beforeunload', (event) => { if (draft?.locked) event.preventDefault(); });

/** @param {Rider} [known] */
function newForm(known) {
  const rider = h('input', { name: 'rider_id', maxlength: 128, placeholder: 'The phone number' });
  const method = select({ name: 'payment' }, { '': 'Cash', card: 'The rider’s saved card', account: 'On account' });
  const account = h('input', { name: 'account_id', maxlength: 128, placeholder: 'The rider’s own' }), accountField = field('Account', account, { hidden: true });
  method.onchange = () => { accountField.hidden = method.value !== 'account'; };

  const form = new TripForm(null, {
    label: 'Confirm booking', more: [field('Rider id', rider), field('Payment', method), accountField],
    leave: button('Discard', { 'data-key': 'discard' }, discard),
    async prepare() {
      const trip = form.read(), price = form.price(), body = {
        ...trip, ...price?.deal,
        rider_id: rider.value.trim() || trip.contact.phone.replace(/[^+\d]/g, '') || `caller-${newKey().slice(0, 8)}`,
        payment: method.value === 'account' ? { method: 'account', account_id: account.value.trim() } : method.value ? { method: 'card' } : undefined,
      };
      return async (key) => {
        /** @type {Partial<Trip> & {id: string}} */
        const booked = await call('POST', 'v1/trips', { body, key });
        toast(`The trip is booked.${surprise(price, booked)}`);
        refreshQueues();
        finish({ id: booked.id });
      };
    },
  });
  const { phone, name } = form.inputs, callers = h('p', { id: 'callers', class: 'note' });
  let suggested = '';
  /** @param {Rider} caller */
  function choose(caller) {
    [rider.value, name.value, phone.value] = [caller.id, caller.name ?? '', phone.value || (caller.phone ?? '')];
    show(callers, `Booking for the rider ${caller.id}.`);
  }
  // A caller is only suggested, since a wrong one's card might be charged.
  async function suggest() {
    const q = phone.value;
    if (q.replace(/\D/g, '').length < minPhoneDigits) return;
    /** @type {{people: PersonFound[]}} */
    const { people } = await get('v1/console/people', { q }).catch((error) => problemOf(error) && { people: [] });
    if (q !== phone.value || rider.value) return;
    show(callers, ...people.filter((p) => p.role === 'rider').slice(0, maxCallers).flatMap((p) =>
      ['Known: ', button(dotted(p.name, p.id), { class: 'link' }, () => { suggested = p.id; choose(p); form.waypoints.focus(); }), ' ']));
  }
  let timer = 0, searching = Promise.resolve(); // one search at a time, since each reads every profile
  phone.oninput = () => {
    clearTimeout(timer);
    if (suggested && rider.value === suggested) [rider.value, name.value, method.value, accountField.hidden] = ['', '', '', true];
    if (!rider.value) show(callers);
    const typed = phone.value;
    timer = setTimeout(() => { searching = searching.then(() => (typed === phone.value ? suggest() : undefined)); }, pauseMs);
  };
  rider.oninput = () => show(callers);
  name.closest('.grid')?.after(callers);
  if (known) choose(known);

  function discard() {
    if (!form.locked) return finish({});
    ask({
      title: 'Discard booking', subject: [h('b', {}, dotted(name.value, phone.value) || 'This booking')], grave: true, local: true,
      text: 'It may have gone through, and discarding the form does not cancel it. To find out, go back and send it again.',
    }, async () => {
      finish({});
      return 'Look for the trip before you book it again.';
    });
  }

  /** @param {Record<string, string>} next */
  function finish(next) {
    if (draft === form) draft = null;
    if (form.isOpen) go(detailLink(next));
    showButton();
  }
  return form;
}

const begun = () => Boolean(draft && (draft.waypoints.touched || draft.inputs.phone.value || draft.inputs.name.value));

const showButton = () => show(byId('new-booking'), begun() && !draft?.isOpen ? 'Resume booking' : 'Book a ride');

/** Opens the form. @param {{pickup?: Point, rider?: Rider}} [known] */
export function startBooking({ pickup, rider } = {}) {
  if (rider && begun()) toast('Finish or discard this booking first.');
  if (!draft || !begun() && !draft.isOpen) draft = newForm(rider);
  if (pickup && !draft.locked) draft.waypoints.setPickup(pickup);
  go(detailLink({ book: 'new' }));
}

/** @type {Panel} */
export function bookingPanel(_, signal) {
  const form = draft ??= newForm();
  form.open(signal);
  signal.addEventListener('abort', showButton);
  showButton();
  // On a phone, the keyboard would cover the map.
  if (!begun() && !matchMedia('(pointer: coarse)').matches) queueMicrotask(() => form.inputs.phone.focus());
  return [detailHeader('New booking'), form.element];
}

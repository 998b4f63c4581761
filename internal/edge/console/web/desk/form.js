// The form that takes a booking, and that edits one.
/** @import {Child} from '../lib/dom.js' */
/** @import {Trip} from '../lib/types.js' */
import { invalid, newKey, problemOf, requireCluster } from '../lib/api.js';
import { toast } from '../lib/dialog.js';
import { h, select, show } from '../lib/dom.js';
import { localTime, sentence, timeZone } from '../lib/format.js';
import { field } from '../lib/parts.js';
import { metresBetween } from '../map/camera.js';
import { Estimate } from './estimate.js';
import { sameRoute } from './price.js';
import { Waypoints } from './waypoints.js';

const shortestM = 30;
/** @type {Partial<Record<string, string>>} */
const requotes = { quote_expired: 'That price had expired. Confirm this one.', quote_required: 'A surge is in force. Confirm this price.' };

/** Sends what was prepared, as often as it takes, under one idempotency key. @typedef {(key: string) => Promise<void>} Sender */

export class TripForm {
  #estimate = new Estimate();
  #error = h('p', { class: 'error', role: 'alert' });
  #fieldset = h('fieldset');
  #go = h('button', { class: 'primary' });
  /** A request that may or may not have taken effect. @type {{send: Sender, key: string} | null} */
  #inDoubt = null;
  #open = false;
  /** The node has refused the form for lack of a quote, as a tariff can during a surge. */
  #requote = false;
  #trip;
  #label;
  #leave;

  /**
   * @param {Trip | null} trip to edit
   * @param {{label: string, more?: Child[], leave: HTMLElement, prepare: () => Promise<Sender>}} use
   */
  constructor(trip, { label, more = [], leave, prepare }) {
    const started = trip?.status === 'in_progress';
    this.#trip = trip;
    this.#leave = leave;
    this.#label = this.#go.textContent = label;
    this.waypoints = new Waypoints(trip, () => this.#changed());
    this.inputs = {
      phone: h('input', { name: 'phone', type: 'tel', maxlength: 64, value: trip?.contact?.phone }),
      name: h('input', { name: 'name', maxlength: 128, value: trip?.contact?.name }),
      time: h('input', { name: 'pickup_at', type: 'datetime-local', title: timeZone, value: trip?.pickup_at ? localTime(trip.pickup_at) : '', disabled: started || trip?.status === 'arrived' }),
      kind: select({ name: 'kind', disabled: trip !== null }, { ride: 'Ride', pool: 'Shared ride', delivery: 'Delivery' }, trip?.kind),
      seats: h('input', { name: 'seats', type: 'number', min: 1, max: 100, required: true, value: trip?.seats ?? 1, disabled: started }),
      requires: h('input', { name: 'requires', placeholder: 'wheelchair, pets', value: trip?.requires.join(', '), disabled: started }),
      note: h('input', { name: 'note', maxlength: 500, value: trip?.note }),
      fixed: h('input', { name: 'fixed', type: 'checkbox', checked: trip ? Boolean(trip.quote?.fixed) && !started : true }),
      agreed: h('input', { name: 'agreed_price', inputmode: 'decimal', maxlength: 16 }),
      discount: h('input', { name: 'discount', maxlength: 16, placeholder: '10%, or an amount' }),
      code: h('input', { name: 'discount_code', maxlength: 64 }),
    };
    const { phone, name, time, kind, seats, requires, note, fixed, agreed, discount, code } = this.inputs;
    this.#fieldset.append(h('div', { class: 'grid' }, field('Phone', phone), field('Name', name)), h('h3', {}, 'Route'), this.waypoints.element,
      h('h3', {}, 'Details'), h('div', { class: 'grid' },
        field('Pickup time, if not now', time, { class: 'field whole' }), field('Service', kind), field('Seats', seats),
        field('Vehicle needs', requires), field('Note for the driver', note), ...more,
        field('Agreed price', agreed, { hidden: trip?.hailed }),
        field('Discount', discount, { hidden: trip !== null }), field('Discount code', code, { hidden: trip !== null })),
      h('label', { class: 'check', hidden: started }, fixed, 'Fix this price, in place of the meter'));
    this.element = h('form', { id: trip ? 'edit' : 'booking', autocomplete: 'off' }, this.#fieldset, h('footer', {}, this.#estimate.element, this.#error, leave, this.#go));
    this.element.oninput = () => this.#changed();
    // Enter in a field is too easily pressed to confirm a booking.
    this.#fieldset.onkeydown = (event) => {
      if (event.key !== 'Enter' || event.defaultPrevented || !(event.target instanceof HTMLInputElement)) return;
      event.preventDefault();
      this.#go.focus();
    };
    this.element.onsubmit = (event) => {
      event.preventDefault();
      this.#submit(prepare);
    };
  }

  /** Has the map, and a price, until the signal fires. @param {AbortSignal} signal */
  open(signal) {
    /** @param {boolean} on */
    const set = (on) => {
      this.#open = on;
      this.waypoints.useMap(on && !this.locked);
      if (on && !this.locked) this.#changed();
      else if (!on) this.#estimate.stop();
    };
    signal.addEventListener('abort', () => set(false));
    set(true);
  }

  /** While a request is under way or in doubt, the form must stay as it was sent. */
  get locked() { return this.#fieldset.disabled; }

  #journey() {
    const { kind, seats, requires, time } = this.inputs, route = this.waypoints.value, booked = this.#trip?.pickup_at;
    const pickupAt = booked && time.value === localTime(booked) ? booked : time.value ? new Date(time.value).toISOString() : undefined;
    return route && seats.validity.valid ? {
      ...route, kind: kind.value, seats: seats.valueAsNumber, requires: requires.value.split(',').map((tag) => tag.trim()).filter(Boolean), pickup_at: pickupAt,
    } : null;
  }

  #changed() {
    show(this.#error);
    const { fixed, agreed, discount, code } = this.inputs, trip = this.#trip, journey = trip?.hailed ? null : this.#journey();
    // An agreed price is the last word, and only a new route puts a fixed price back on the meter.
    const isAgreed = agreed.value.trim() !== '', held = Boolean(trip?.quote?.fixed && trip.status !== 'in_progress' && journey && sameRoute(trip, journey));
    [discount.disabled, code.disabled, fixed.disabled] = [isAgreed, isAgreed, isAgreed || held || this.#requote];
    fixed.checked ||= held || this.#requote;
    const wish = { fixed: fixed.checked, agreed: agreed.value.trim(), discount: discount.value.trim(), code: code.value.trim(), requote: this.#requote };
    if (this.#open) this.#estimate.update(journey, wish, trip);
  }

  /** What the form says, in the API's fields. It throws if that will not do. */
  read() {
    const { pickup, stops, dropoff } = this.waypoints.require(), journey = this.#journey(), { phone, name, note } = this.inputs;
    if (!journey) throw invalid('seats must be from 1 to 100');
    const moved = pickup !== this.#trip?.pickup || dropoff !== this.#trip?.dropoff;
    if (moved && stops.length === 0 && metresBetween(pickup, dropoff) < shortestM) throw invalid('the drop-off is where the pickup is');
    if (journey.pickup_at && journey.pickup_at !== this.#trip?.pickup_at && Date.parse(journey.pickup_at) < Date.now() - 60_000) {
      throw invalid('the pickup time has passed. Clear it for a car now');
    }
    // A clicked place gets its address later, and a request that is sent again must be the same.
    return structuredClone({ ...journey, contact: { name: name.value.trim(), phone: phone.value.trim() }, note: note.value.trim() });
  }

  /** The price shown. It throws if there is none yet. */
  price() { return this.#trip?.hailed ? null : this.#estimate.require(); }

  /** @param {() => Promise<Sender>} prepare */
  async #submit(prepare) {
    const again = this.#inDoubt !== null;
    show(this.#error);
    Object.assign(this.#go, { disabled: true, textContent: 'Sending…' });
    this.#leave.toggleAttribute('disabled', true);
    try {
      requireCluster();
      this.#inDoubt ??= { send: await prepare(), key: newKey() };
      this.#lock(true);
      await this.#inDoubt.send(this.#inDoubt.key);
    } catch (error) {
      const problem = problemOf(error), requoted = requotes[problem.code];
      if (again ? problem.judged : problem.refused) this.#inDoubt = null;
      this.#lock(this.#inDoubt !== null);
      if (requoted) {
        this.#requote ||= problem.code === 'quote_required';
        this.#estimate.stop();
        this.#changed();
      }
      show(this.#error, requoted ?? `${sentence(problem.message).replace(/\.$/, '')}.`,
        this.#inDoubt && ' It may have gone through. Send it again to find out: it cannot take effect twice.');
      if (!this.#open) toast(`${this.#label}: ${this.#error.textContent}`);
    } finally {
      this.#leave.removeAttribute('disabled');
      Object.assign(this.#go, { disabled: false, textContent: this.#inDoubt ? 'Send again' : this.#label });
    }
  }

  /** @param {boolean} locked */
  #lock(locked) {
    this.#fieldset.disabled = locked;
    if (this.#open) this.waypoints.useMap(!locked);
  }

  get isOpen() { return this.#open; }
}

// A trip's pickup, stops and drop-off as fields, and as pins on the map.
/** @import {Point, Stop, Trip} from '../lib/types.js' */
import { call, invalid, problemOf } from '../lib/api.js';
import { button, h } from '../lib/dom.js';
import { map } from '../map/map.js';
import { pointsOf } from '../map/roads.js';
import { PlaceField } from './place.js';

const maxStops = 20;

export class Waypoints {
  /** @type {PlaceField[]} */
  #fields;
  /** The one that a click on the map sets. @type {PlaceField | undefined} */
  #aimed;
  #list = h('div', { class: 'places' });
  #add = button('Add a stop', { class: 'link', 'data-key': 'add-stop' }, () => this.#addStop());
  element = h('div', {}, this.#list, this.#add);
  /** @type {Point[]} */
  #route = [];
  #routed = '';
  #onMap = false;
  #changed;

  /** @param {Trip | null} trip @param {() => void} changed */
  constructor(trip, changed) {
    this.#changed = changed;
    this.#fields = (trip ? [trip.pickup, ...trip.stops, trip.dropoff] : [null, null]).map((value, i, all) => {
      const passed = i === 0 ? trip?.status === 'arrived' || trip?.status === 'in_progress' : (trip?.stops[i - 1]?.status ?? 'pending') !== 'pending';
      return this.#field(value, i > 0 && i < all.length - 1, passed || Boolean(trip?.hailed));
    });
    this.#list.append(...this.#fields.map((field) => field.element));
    this.#add.hidden = Boolean(trip?.hailed) || trip?.kind === 'pool';
    this.#aim(this.#firstEmpty());
  }

  /** Null until each has a point. @returns {{pickup: Stop, stops: Stop[], dropoff: Stop} | null} */
  get value() {
    const points = this.#fields.flatMap((field) => field.value ?? []);
    return points.length < this.#fields.length ? null : { pickup: points[0], stops: points.slice(1, -1), dropoff: points[points.length - 1] };
  }

  get pickup() { return this.#fields[0].value; }

  get touched() { return this.#fields.some((field) => field.input.value !== ''); }

  /** Refuses to go on with a place that has no point. */
  require() {
    const field = this.#firstEmpty();
    field?.input.focus();
    if (field || !this.value) throw invalid(`choose the ${field?.input.ariaLabel?.toLowerCase()} from the list, or click the map`);
    return this.value;
  }

  focus() { this.#firstEmpty()?.input.focus(); }

  /** @param {Point} point */
  setPickup(point) { this.#fields[0].click(point); }

  /** Shows the pins, and takes clicks on the map, or stops doing so. @param {boolean} on */
  useMap(on) {
    this.#onMap = on;
    if (on) return this.#aim(this.#aimed);
    map.setPicker(null);
    map.setDraft(null);
  }

  #firstEmpty() { return this.#fields.find((field) => !field.value); }

  /** @param {Stop | null} value @param {boolean} removable @param {boolean} passed */
  #field(value, removable, passed) {
    const field = new PlaceField(value, (how) => {
      const points = this.#fields.flatMap((f) => f.value ?? []), next = this.#firstEmpty();
      if (how === 'chosen') {
        map.reveal(points, !next);
        next?.input.focus();
      }
      // The last one stays aimed at, so that a click can put it right.
      this.#aim(how === 'typed' ? field : next ?? field);
      this.#changed();
    });
    field.input.disabled = passed;
    field.input.onfocus = () => this.#aim(field);
    if (removable && !passed) field.element.append(button('×', { class: 'icon', 'aria-label': 'Remove this stop' }, () => this.#remove(field)));
    return field;
  }

  #addStop() {
    const field = this.#field(null, true, false);
    this.#list.lastElementChild?.before(field.element);
    this.#fields.splice(-1, 0, field);
    field.input.focus();
    this.#changed();
  }

  /** @param {PlaceField} field */
  #remove(field) {
    field.element.remove();
    this.#fields = this.#fields.filter((other) => other !== field);
    this.#aim(this.#firstEmpty());
    this.#changed();
  }

  /** @param {PlaceField | undefined} field */
  #aim(field) {
    this.#aimed = field;
    this.#fields.forEach((f, i) => f.label(i, this.#fields.length, f === field));
    this.#add.disabled = this.#fields.length >= maxStops + 2;
    if (!this.#onMap) return;
    if (field) map.setPicker((point) => field.click(point), `Click the map to ${field.value ? 'move' : 'set'} the ${field.input.ariaLabel?.toLowerCase()}`);
    else map.setPicker(() => {}, 'Choose a field, and then click the map to move it');
    this.#draw();
  }

  async #draw() {
    const waypoints = this.#fields.map((field) => field.value && { lat: field.value.lat, lng: field.value.lng }), wanted = JSON.stringify(waypoints);
    const stale = wanted !== this.#routed;
    if (stale) [this.#routed, this.#route] = [wanted, []];
    map.setDraft({ waypoints, route: this.#route });
    if (!stale || !this.value || map.backdrop.roads.maps.length === 0) return;
    const legs = await Promise.all(waypoints.slice(1).map((to, i) => call('POST', 'v1/routes', { body: { from: waypoints[i], to } }).then(pointsOf)))
      .catch((error) => problemOf(error) && []); // a dotted line stands in
    if (wanted !== this.#routed) return;
    this.#route = legs.flat();
    if (this.#onMap) map.setDraft({ waypoints, route: this.#route });
  }
}

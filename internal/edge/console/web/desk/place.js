// A field for a place, which is found by its name or by a click on the map.
/** @import {NamedPlace, Point, Stop} from '../lib/types.js' */
import { get, problemOf } from '../lib/api.js';
import { h, setTone, show } from '../lib/dom.js';
import { distance, sentence, words } from '../lib/format.js';
import { dotted } from '../lib/parts.js';
import { metresBetween } from '../map/camera.js';
import { map } from '../map/map.js';
import { waypoint } from '../map/marks.js';

const pauseMs = 150, maxListed = 7;
let fields = 0;

/** @param {Point} point */
const pair = ({ lat, lng }) => `${lat.toFixed(6)},${lng.toFixed(6)}`;

export class PlaceField {
  /** Null until the text names a point. @type {Stop | null} */
  value;
  /** What a booked stop has besides its place, such as its id and PIN. @type {Partial<Stop>} */
  #kept;
  #list = h('ul', { id: `places-${++fields}`, class: 'card', role: 'listbox' });
  #mark = h('i', { 'aria-hidden': 'true' });
  input = h('input', { role: 'combobox', 'aria-controls': this.#list.id, 'aria-autocomplete': 'list', maxlength: 200, autocomplete: 'off', spellcheck: 'false' });
  element = h('div', { class: 'place' }, this.#mark, this.input, this.#list);
  /** @type {NamedPlace[]} */
  #found = [];
  #highlighted = 0;
  /** Counts changes, so that a slow reply to an earlier one is dropped. */
  #turn = 0;
  /** Enter was pressed before the places had come. */
  #takeFirst = false;
  /** The text is the user's choice, and not the name of where they last clicked. */
  #worded = false;
  #changed;

  /** @param {Stop | null} value @param {(how: 'typed' | 'chosen' | 'clicked') => void} changed */
  constructor(value, changed) {
    const { lat, lng, address, ...kept } = value ?? {};
    this.value = value;
    this.#kept = kept;
    this.#changed = changed;
    this.#worded = Boolean(address);
    this.input.value = address || (lat !== undefined && lng !== undefined ? pair({ lat, lng }) : '');
    this.input.oninput = () => {
      [this.value, this.#worded] = [null, true];
      const turn = this.#close();
      setTimeout(() => turn === this.#turn && this.#search(turn), pauseMs);
      changed('typed');
    };
    this.input.onkeydown = (event) => this.#key(event);
    this.input.onblur = () => { if (!this.value) this.#close(); };
    this.#list.onpointerdown = (event) => event.preventDefault(); // keeps the focus in the input
  }

  /** @param {number} i its place among so many waypoints @param {number} count @param {boolean} aimed whether a click on the map sets it */
  label(i, count, aimed) {
    const { letter, tone } = waypoint(i, count), name = { A: 'Pickup', B: 'Drop-off' }[letter] ?? `Stop ${letter}`;
    Object.assign(this.input, { name: name.toLowerCase().replace(/[ -]/, ''), ariaLabel: name, placeholder: `${name}: street, corner or place` });
    show(this.#mark, letter);
    setTone(this.element, tone);
    this.element.classList.toggle('found', this.value !== null);
    this.element.classList.toggle('aimed', aimed);
  }

  /** Puts the place where the map was clicked. An address that was typed for it stays. @param {Point} point */
  async click(point) {
    const turn = this.#close(), text = this.#worded ? this.input.value.trim() : '', unplaced = this.value === null;
    const value = this.value = { ...this.#kept, ...point, address: unplaced ? text : '' };
    this.input.value = value.address || pair(point);
    this.#worded = Boolean(value.address);
    this.#changed('clicked');
    if (value.address) return;
    /** @type {{places: NamedPlace[]}} */
    const { places: [street] } = await get('v1/places', { near: pair(point) }).catch((error) => problemOf(error) && { places: [] }); // the point will do
    if (!street || turn !== this.#turn) return;
    // A click along the street of "350 5th Avenue" says where that house is.
    this.#worded = /\d/.test(text.replace(street.name, '')) && text.includes(street.name) && !text.includes('&');
    this.input.value = value.address = this.#worded ? text : [street.name, street.near].filter(Boolean).join(' near ');
  }

  /** @param {number} turn */
  async #search(turn) {
    const q = this.input.value.trim();
    if (!q) return;
    const [, lat, lng] = q.match(/^(-?\d{1,2}\.\d+)\s*[, ]\s*(-?\d{1,3}\.\d+)$/) ?? [];
    let message = map.backdrop.roads.maps.some((m) => m.street_names > 0) ? 'Nothing of that name. Click the map to place it.' : 'No map with street names is loaded. Click the map to place it.';
    /** @type {{places: NamedPlace[]}} */
    let reply = { places: lat && Math.abs(+lat) <= 90 && Math.abs(+lng) <= 180 ? [{ kind: 'point', name: q, lat: +lat, lng: +lng }] : [] };
    try {
      if (reply.places.length === 0) reply = await get('v1/places', { q, near: pair(map.camera.centre), limit: maxListed });
    } catch (error) {
      message = `${sentence(problemOf(error).message)}. Press Enter to try again, or click the map.`;
    }
    if (turn !== this.#turn) return;
    this.#found = reply.places;
    if (this.#found.length === 0) show(this.#list, h('li', { class: 'note' }, message));
    else if (this.#takeFirst) this.#choose(this.#found[0]);
    else this.#highlight(0);
  }

  /** @param {number} index */
  #highlight(index) {
    this.#highlighted = (index + this.#found.length) % this.#found.length;
    show(this.#list, ...this.#found.map((place, i) => Object.assign(
      h('li', { id: `${this.#list.id}-${i}`, role: 'option', 'aria-selected': String(i === this.#highlighted) },
        h('b', {}, place.name), h('small', {}, dotted(place.near ? `Near ${place.near}` : words(place.layer ?? place.kind), `${distance(metresBetween(place, map.camera.centre))} away`))),
      { onclick: () => this.#choose(place) })));
    this.input.ariaExpanded = 'true';
    this.input.setAttribute('aria-activedescendant', `${this.#list.id}-${this.#highlighted}`);
    this.#list.children[this.#highlighted].scrollIntoView({ block: 'nearest' });
  }

  /** @param {NamedPlace} place */
  #choose({ lat, lng, name }) {
    this.#close();
    this.value = { ...this.#kept, lat, lng, address: this.input.value = name };
    this.#changed('chosen');
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const listed = this.#found.length > 0;
    if (event.isComposing) return;
    if (listed && (event.key === 'ArrowDown' || event.key === 'ArrowUp')) {
      this.#highlight(this.#highlighted + (event.key === 'ArrowDown' ? 1 : -1));
    } else if (event.key === 'Enter' && listed) {
      this.#choose(this.#found[this.#highlighted]);
    } else if (event.key === 'Enter' && !this.value) {
      const turn = this.#close();
      this.#takeFirst = true;
      this.#search(turn);
    } else if (event.key === 'Escape' && this.#list.firstChild) {
      this.#close();
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @returns {number} the new turn */
  #close() {
    [this.#found, this.#takeFirst, this.input.ariaExpanded] = [[], false, 'false'];
    this.input.removeAttribute('aria-activedescendant');
    show(this.#list);
    return ++this.#turn;
  }
}

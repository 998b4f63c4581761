// The pieces that panels are made of.
/** @import {Attributes, Child} from './dom.js' */
/** @import {Params} from './route.js' */
import { h } from './dom.js';
import { statusTones, words } from './format.js';
import { toDetail } from './route.js';

/** @param {string} text @param {string} tone */
export const pill = (text, tone) => h('span', { class: 'pill', tone }, text);

/** @param {string} status of a trip or a driver */
export const statusPill = (status) => pill(words(status), statusTones[status] ?? 'muted');

/** @param {Child[]} children */
export const note = (...children) => h('p', { class: 'note' }, ...children);

/** @param {string} tone @param {Child[]} children */
export const banner = (tone, ...children) => h('p', { class: 'banner', tone }, ...children);

/** @param {Child[]} parts the empty ones are left out */
export const dotted = (...parts) => parts.filter(Boolean).join(' · ');

/** @param {string} label @param {HTMLElement} input @param {Attributes} [attributes] */
export const field = (label, input, attributes) => h('label', { class: 'field', ...attributes }, h('span', {}, label), input);

/** @param {Child[]} buttons */
export const actions = (...buttons) => h('div', { class: 'actions' }, ...buttons);

/** Rows with no value are left out. @param {[Child, Child][]} rows */
export const facts = (rows) => h('dl', { class: 'facts' },
  ...rows.filter(([, value]) => value).flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]));

/** @param {'driver' | 'rider' | 'vehicle' | 'id'} kind @param {string | null | undefined} id */
export const opener = (kind, id, label = id) => id && h('a', { ...toDetail({ [kind]: id }), 'data-key': `${kind} ${id}` }, label);

/**
 * A line of a list.
 * @param {{opens?: Params, lead?: Child, title: Child, lines?: Child[], side?: Child[]}} parts
 */
export function row({ opens, lead, title, lines = [], side = [] }) {
  const children = [
    lead, h('div', { class: 'main' }, h('b', {}, title), ...lines.map((line) => line && h('small', {}, line))), h('div', { class: 'side' }, ...side),
  ];
  if (!opens) return h('li', { class: 'row' }, ...children);
  const link = toDetail(opens);
  return h('li', {}, h('a', { class: 'row', ...link, 'data-key': link['data-detail'], 'aria-current': link.href === location.hash && 'true' }, ...children));
}

/** @param {Child[]} items @param {string} none what to say if there are none */
export const rows = (items, none) => (items.length > 0 ? h('ul', { class: 'rows' }, ...items) : h('p', { class: 'empty' }, none));

/** The top of a detail. @param {string} title @param {Params} [back] the detail that closing leads to */
export const detailHeader = (title, back) =>
  h('header', { class: 'bar' }, h('h2', {}, title), h('a', { class: 'close', ...toDetail(back), 'aria-label': 'Close' }, '×'));

/** The top of a view. @param {string} title @param {Child[]} controls */
export const viewHeader = (title, ...controls) => h('header', { class: 'bar' }, h('h2', {}, title), ...controls);

/**
 * Marks the input that a refusal begins by naming, and brings it into sight.
 * @param {HTMLFormElement} form @param {string} detail
 * @returns {HTMLInputElement | undefined}
 */
export function markField(form, detail) {
  const inputs = [...form.querySelectorAll('input')], named = inputs.find((input) => detail.startsWith(`${input.name} `));
  for (const input of inputs) input.ariaInvalid = input === named ? 'true' : null;
  named?.focus({ preventScroll: true });
  named?.scrollIntoView({ block: 'center' });
  return named;
}

// A part of a panel that loads itself. If it cannot, it keeps what it last showed, says why, and tries again.
/** @import {Child} from './dom.js' */
import { poll } from './api.js';
import { button, h, present, show } from './dom.js';
import { sentence } from './format.js';

const retryMs = 3000;

/**
 * @param {object} options
 * @param {string} options.name what it shows, as in "could not load the trail"
 * @param {string} [options.title]
 * @param {number} [options.everyMs] without it, the section loads once, and may hold a form
 * @param {AbortSignal} options.signal
 * @param {boolean} [options.unseen] it also loads in a hidden tab
 * @param {() => Promise<Child[]>} load
 * @returns {HTMLElement & {refresh: () => void}}
 */
export function section({ name, title, everyMs, signal, unseen }, load) {
  const note = h('p', { class: 'note', role: 'status' }, 'Loading…'), body = h('div'), loaded = new AbortController();
  const refresh = poll(everyMs ?? retryMs, async () => {
    const children = await load();
    if (signal.aborted) return;
    show(note);
    if (everyMs) return show(body, ...children);
    body.replaceChildren(...present(children));
    loaded.abort();
  }, {
    unseen, signal: AbortSignal.any([signal, loaded.signal]),
    failed: (problem) => show(note,
      h('span', { class: 'error' }, problem.refused ? `${sentence(problem.message)}.` : `Could not ${body.firstChild ? 'refresh' : 'load'} ${name}: ${problem.message}.`),
      ' ', button('Try again', { class: 'link', 'data-key': 'retry' }, () => { show(note, 'Loading…'); refresh(); })),
  });
  return Object.assign(h('section', { 'data-section': name }, title && h('h3', {}, title), note, body), { refresh });
}

// Asking before an action, and telling how it went.
/** @import {Child} from './dom.js' */
import { invalid, newKey, problemOf, requireCluster } from './api.js';
import { button, byId, h, show } from './dom.js';
import { sentence } from './format.js';
import { field } from './parts.js';

const toastMs = 10_000;
const dialog = /** @type {HTMLDialogElement} */ (byId('confirm'));
let toastTimer = 0;

/** Says something over the page for a while, or with '' nothing. @param {string} text */
export function toast(text) {
  show(byId('toast'), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(byId('toast')), toastMs);
}

// What a dialog is about must stay in sight behind it.
addEventListener('hashchange', () => dialog.close());

/**
 * @param {object} question
 * @param {string} question.title also the label of its button
 * @param {Child[]} question.subject whom it concerns, and how much
 * @param {string} question.text
 * @param {Child[]} [question.fields]
 * @param {string} [question.warning]
 * @param {boolean} [question.grave] it cannot be undone
 * @param {boolean} [question.local] it needs no cluster
 * @param {(key: string) => Promise<string>} send is given an idempotency key, and says what happened
 */
export function ask({ title, subject, text, fields = [], warning, grave, local }, send) {
  const error = h('p', { id: 'confirm-error', class: 'error', role: 'alert' }, warning);
  const go = h('button', { id: 'confirm-go', class: grave ? 'primary grave' : 'primary' }, title);
  const form = h('form', {},
    h('h2', { id: 'confirm-title' }, title), h('p', { class: 'subject' }, ...subject), text && h('p', {}, text), ...fields,
    h('footer', {}, error, button('Back', { id: 'confirm-back' }, () => dialog.close()), go));
  let key = newKey();
  form.onsubmit = async (event) => {
    event.preventDefault();
    // By the time of the reply, the dialog may be closed, or another action's.
    const stillOurs = () => dialog.open && form.isConnected;
    Object.assign(go, { disabled: true, textContent: 'Sending…' });
    try {
      if (!local) requireCluster();
      toast(await send(key));
      if (stillOurs()) dialog.close();
    } catch (thrown) {
      const problem = problemOf(thrown);
      // After a lost reply the key stays, so that a second press is the same request.
      if (problem.judged) key = newKey();
      if (stillOurs()) show(error, sentence(problem.message));
      else toast(`${title}: ${problem.message}.`);
    } finally {
      Object.assign(go, { disabled: false, textContent: title });
    }
  };
  toast('');
  dialog.replaceChildren(form);
  dialog.showModal();
}

/** A field for why something is done. Spaces are no reason. */
export function reasonField(value = '') {
  const input = h('input', { id: 'reason', required: true, maxlength: 1024, autocomplete: 'off', value });
  return Object.assign(field('Reason', input), {
    read() {
      if (!input.value.trim()) throw invalid('give a reason');
      return input.value.trim();
    },
  });
}

// @ts-check
// What an operator can do to a trip. Each action asks for a reason first.
/** @import {Trip} from './types.js' */
import { call, newKey, Problem, tripPath } from './api.js';
import { button, byId, field } from './dom.js';
import { minorUnits, sentence } from './format.js';

/** @typedef {{label: string, route: string, text: string, applies: (trip: Trip) => boolean, body?: object, asksAmount?: boolean}} Action */

/** @type {Action[]} */
const actions = [
  {
    label: 'Complete trip', route: 'force-complete', text: 'Ends the trip in its driver’s place, and bills the quoted route.',
    applies: (trip) => trip.status === 'in_progress',
  },
  {
    label: 'Cancel trip', route: 'cancel', text: 'Ends the trip and frees its driver. This cannot be undone.', body: { by: 'operator' },
    applies: (trip) => !['completed', 'cancelled', 'unmatched'].includes(trip.status),
  },
  {
    label: 'Refund', route: 'refunds', text: 'Gives the rider money back, at the platform’s cost.', asksAmount: true,
    applies: (trip) => trip.fare !== null && trip.payment.paid > trip.payment.refunded,
  },
];

/** @param {Trip} trip @param {() => void} done */
export const actionButtons = (trip, done) => actions.filter((action) => action.applies(trip))
  .map((action) => button(action.label, { 'data-key': action.route }, () => confirm(action, trip, done)));

/** @param {Action} action @param {Trip} trip @param {() => void} done */
function confirm(action, trip, done) {
  const dialog = /** @type {HTMLDialogElement} */ (byId('confirm')), amount = field('amount'), go = field('confirm-go');
  const units = trip.fare ? minorUnits(trip.fare.currency) : 1;
  let key = newKey();
  byId('confirm-title').textContent = go.textContent = action.label;
  byId('confirm-text').textContent = action.text;
  byId('confirm-error').textContent = field('reason').value = amount.value = '';
  byId('amount-label').hidden = amount.disabled = !action.asksAmount;
  byId('amount-name').textContent = `Amount in ${trip.fare?.currency}`;
  amount.min = amount.step = String(1 / units);
  byId('confirm-back').onclick = () => dialog.close();
  dialog.onsubmit = async (event) => {
    event.preventDefault();
    const body = { ...action.body, reason: field('reason').value, ...(action.asksAmount && { amount: Math.round(amount.valueAsNumber * units) }) };
    go.disabled = true;
    try {
      await call('POST', `${tripPath(trip.id)}/${action.route}`, { body, key });
      dialog.close();
      done();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      // After a lost reply the key stays, so that a second press cannot refund twice.
      if (error.status === 400 || error.status === 409) key = newKey();
      byId('confirm-error').textContent = sentence(error.message);
    } finally {
      go.disabled = false;
    }
  };
  dialog.showModal();
}

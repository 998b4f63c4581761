// @ts-check
// What an operator can do to a trip. Each action asks for a reason first.
/** @import {Trip} from './types.js' */
import { call, newKey, Problem, tripPath } from './api.js';
import { byId, field, h, show } from './dom.js';
import { sentence, words } from './format.js';
import { minorUnits, money, unitName } from './money.js';
import { refund, unansweredRefund } from './refund.js';

/** @typedef {{label: string, route: string, text: string, applies: (trip: Trip) => boolean, body?: object}} Action */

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
    label: 'Refund', route: 'refunds', text: 'Gives the rider money back, at the platform’s cost.',
    applies: (trip) => trip.fare !== null && (trip.payment.paid > trip.payment.refunded || unansweredRefund(trip) !== null),
  },
];

const dialog = /** @type {HTMLDialogElement} */ (byId('confirm'));

export const closeAction = () => dialog.close();

/** @param {Trip} trip */
export const actionsFor = (trip) => actions.filter((action) => action.applies(trip));

/** @param {Trip} trip */
function describeSum({ fare, quote, payment }) {
  if (fare) return `Paid ${money(payment.paid, fare.currency)}, refunded ${money(payment.refunded, fare.currency)}`;
  return quote ? `Quoted ${money(quote.total, quote.currency)}` : 'No fare';
}

/** @param {Action} action @param {Trip} trip @param {(outcome: string) => void} done */
export function confirmAction(action, trip, done) {
  const amount = field('amount'), reason = field('reason'), go = field('confirm-go'), error = byId('confirm-error');
  const isRefund = action.route === 'refunds', earlier = isRefund ? unansweredRefund(trip) : null;
  const currency = trip.fare?.currency ?? '', units = minorUnits(currency);
  let key = newKey();
  byId('confirm-title').textContent = go.textContent = action.label;
  show(byId('confirm-trip'), h('b', {}, `${words(trip.kind)} for ${trip.rider_id}`), h('small', {}, trip.id), describeSum(trip));
  byId('confirm-text').textContent = action.text;
  byId('amount-label').hidden = amount.disabled = !isRefund;
  byId('amount-name').textContent = `Amount in ${unitName(currency)}`;
  amount.min = amount.step = String(1 / units);
  amount.value = earlier ? String(earlier.amount / units) : '';
  reason.value = earlier?.reason ?? '';
  error.textContent = earlier && `A refund of ${money(earlier.amount, currency)} got no answer. Send it again to find out: it cannot be paid twice.`;
  go.disabled = false;
  byId('confirm-back').onclick = closeAction;

  async function send() {
    const why = reason.value.trim();
    if (!why) throw new Problem(422, 'give a reason');
    if (isRefund) return refund(trip, Math.round(amount.valueAsNumber * units), why);
    await call('POST', `${tripPath(trip.id)}/${action.route}`, { body: { ...action.body, reason: why }, key });
    return '';
  }
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    go.disabled = true;
    // By the time of the reply, the dialog may be another action's.
    const stillOurs = () => dialog.onsubmit === submit;
    try {
      const outcome = await send();
      if (stillOurs()) closeAction();
      done(outcome);
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      // After a lost reply the key stays, so that a second press is the same request.
      if (problem.refused) key = newKey();
      if (stillOurs()) error.textContent = sentence(problem.message);
    } finally {
      if (stillOurs()) go.disabled = false;
    }
  }
  dialog.onsubmit = submit;
  dialog.showModal();
}

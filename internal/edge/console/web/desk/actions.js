// What the desk can do to a trip. Each action names the trip and its sum, and asks for a reason.
/** @import {Child} from '../lib/dom.js' */
/** @import {Trip} from '../lib/types.js' */
import { call, get, invalid, pathOf, problemOf } from '../lib/api.js';
import { ask, reasonField } from '../lib/dialog.js';
import { button, h, select } from '../lib/dom.js';
import { hasEnded, words } from '../lib/format.js';
import { amountInput, money, unitName } from '../lib/money.js';
import { field } from '../lib/parts.js';
import { amend, unanswered } from './amend.js';

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {string} route under the trip's path
 * @property {string} text
 * @property {(trip: Trip) => boolean} applies
 * @property {string} done what has happened, where $ is the amount
 * @property {Record<string, string>} [body]
 * @property {'posted' | 'signed' | 'optional'} [amount] the first two are posted to the ledger, and a signed one may be negative
 * @property {{name: string, label: string, options: Record<string, string>}} [choice]
 * @property {boolean} [grave]
 * @property {boolean} [noReason]
 */

/** @param {Trip} trip */
const held = (trip) => trip.review?.status === 'pending';
/** @param {Trip} trip */
const failed = (trip) => trip.payment.transfers.some((transfer) => transfer.status === 'failed');
/** @param {Trip} trip */
const owesWithNoCard = ({ payment }) => payment.owed > 0 && payment.method !== 'card';

/** @type {Action[]} */
export const tripActions = [
  {
    label: 'Complete trip', route: 'force-complete', text: 'Ends the trip in its driver’s place, and bills the quoted route.', done: 'The trip is completed.',
    applies: (trip) => trip.status === 'in_progress',
  },
  {
    label: 'Cancel trip', route: 'cancel', text: 'Ends the trip at no charge, and frees its driver. This cannot be undone.', done: 'The trip is cancelled.',
    applies: (trip) => !hasEnded(trip), body: { by: 'operator' }, grave: true,
  },
];

/** @type {Action[]} */
export const moneyActions = [
  {
    label: 'Charge fare', route: 'review', text: 'Bills the quote, or the amount that you give. The decision is final.', done: 'The fare is charged.',
    applies: held, body: { decision: 'charge' }, amount: 'optional',
  },
  { label: 'Waive fare', route: 'review', text: 'Bills nothing. The decision is final.', done: 'The fare is waived.', applies: held, body: { decision: 'waive' } },
  { label: 'Retry payment', route: 'payment/retry', text: 'Tries the same card again.', done: 'The card is being tried again.', applies: failed, noReason: true },
  {
    label: 'Paid another way', route: 'payment/paid', text: 'Records that the rider has paid what the card did not.', done: 'The payment is recorded.', applies: failed,
    choice: { name: 'via', label: 'Paid', options: { cash: 'In cash, to the driver', external: 'To the firm' } },
  },
  {
    label: 'Record payment', route: 'receipts', text: 'Records that the rider has paid the firm.', done: 'Recorded $ as paid.', applies: owesWithNoCard, amount: 'posted',
  },
  {
    label: 'Write off', route: 'payment/waive', text: 'Gives up on the money that has not been paid.', done: 'It is written off.', grave: true,
    applies: (trip) => failed(trip) || owesWithNoCard(trip),
  },
  {
    label: 'Refund', route: 'refunds', text: 'Gives the rider money back, at the platform’s cost.', done: 'Refunded $.', amount: 'posted',
    applies: ({ fare, payment }) => fare !== null && payment.paid > payment.refunded,
  },
  {
    label: 'Record payout', route: 'payouts', text: 'Records that the firm has handed the rider a refund.', done: 'Recorded $ as paid out.', amount: 'posted',
    applies: ({ payment }) => payment.owed < 0 && payment.status !== 'pending',
  },
  {
    label: 'Add tip', route: 'tips', text: 'Adds a tip for the driver, to be paid as the trip was.', done: 'Added a tip of $.', amount: 'posted',
    applies: (trip) => trip.fare !== null && trip.status === 'completed',
  },
  {
    label: 'Adjust', route: 'adjustments', text: 'Credits a balance in the ledger, or with a minus sign debits it. No card is touched.', done: 'Adjusted by $.',
    amount: 'signed', applies: (trip) => trip.fare !== null, choice: { name: 'party', label: 'Balance of', options: { driver: 'The driver', rider: 'The rider' } },
  },
];

/** @param {Trip} trip */
export const titleOf = (trip) => `${words(trip.kind)} for ${trip.contact?.name || trip.rider_id}`;

/** @param {Trip} trip @returns {Child[]} */
export function subjectOf(trip) {
  const { fare, quote, payment } = trip;
  const sum = fare ? `Paid ${money(payment.paid, fare.currency)} of ${money(fare.total + payment.tipped, fare.currency)}, refunded ${money(payment.refunded, fare.currency)}`
    : quote ? `Quoted ${money(quote.total, quote.currency)}` : 'No fare';
  return [h('b', {}, titleOf(trip)), h('small', {}, trip.id), sum];
}

/** @param {Action[]} actions @param {Trip} trip @param {() => void} changed */
export const buttonsFor = (actions, trip, changed) => actions.filter((action) => action.applies(trip) || unanswered(trip, action.route)).map((action) =>
  button(action.label, { class: action.grave && 'danger', 'data-key': action.body?.decision ?? action.route }, () => confirm(action, trip, changed)));

/** @param {Action} action @param {Trip} trip @param {() => void} changed */
function confirm(action, trip, changed) {
  const { route, choice, label: title } = action, currency = (trip.fare ?? trip.quote)?.currency ?? '', earlier = unanswered(trip, route)?.body;
  const reason = action.noReason ? null : reasonField(earlier?.reason), chosen = choice && select({ id: 'choice' }, choice.options, earlier?.party);
  const amount = action.amount && amountInput(currency, earlier?.amount, { id: 'amount', required: action.amount !== 'optional' });
  if (amount && action.amount !== 'signed') amount.min = amount.step;
  ask({
    title, text: action.text, grave: action.grave, subject: subjectOf(trip),
    fields: [choice && chosen && field(choice.label, chosen), amount && field(`Amount in ${unitName(currency)}`, amount), reason],
    warning: earlier && `A request for ${money(earlier.amount, currency)} got no answer. Send it again to find out: it cannot take effect twice.`,
  }, async (key) => {
    const body = { ...action.body, ...(choice && { [choice.name]: chosen?.value }), reason: reason?.read(), amount: amount?.read() };
    try {
      if (action.amount === 'posted' || action.amount === 'signed') {
        if (!await amend(trip, route, { ...body, amount: body.amount ?? 0, reason: body.reason ?? '' })) return 'The first request went through, so nothing more was done.';
      } else {
        await call('POST', `${pathOf('trips', trip.id)}/${route}`, { body, key });
      }
    } catch (error) {
      throw await inWholeUnits(error, trip, body.amount ?? 0, currency);
    } finally {
      changed();
    }
    return action.done.replace('$', () => money(body.amount ?? 0, currency));
  });
}

/** The node speaks in minor units. @param {unknown} error @param {Trip} trip @param {number} amount @param {string} currency */
async function inWholeUnits(error, trip, amount, currency) {
  const problem = problemOf(error);
  if (problem.code === 'refund_too_large' || problem.code === 'payment_too_large') {
    /** @type {Trip} */
    const { payment: { paid, refunded, owed, disputed = 0 } } = await get(pathOf('trips', trip.id));
    return invalid(problem.code === 'payment_too_large' ? `cannot record ${money(amount, currency)}: ${money(Math.abs(owed), currency)} is due`
      : `cannot refund ${money(amount, currency)}: ${money(paid - refunded - disputed, currency)} is left to refund`);
  }
  if (problem.code === 'amount_not_chargeable' || problem.message.startsWith('amount ')) {
    problem.message = problem.message.replace(/(?<=(multiple of|at least|at most|not) )-?\d+/g, (n) => money(Number(n), currency));
  }
  return problem;
}

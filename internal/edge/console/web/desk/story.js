// A trip's money: its fare, and then all that has been posted or tried, with who asked and why.
/** @import {Child} from '../lib/dom.js' */
/** @import {Entry, Fare, Trip} from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { distance, duration, exactly, hasEnded, words } from '../lib/format.js';
import { money } from '../lib/money.js';
import { dotted, facts, note } from '../lib/parts.js';

/** @typedef {{time: string, title: string, tone: string, amount?: string, lines: Child[]}} Moment */

/** @type {Record<string, string>} */
const bases = {
  quote: 'the quoted route', trail: 'the recorded drive', direct: 'the direct route', seen: 'the part of the drive that was seen',
  operator: 'an operator’s decision', fee: 'no drive',
};

/** By the kind of entry, its title and colour. @type {Record<string, string[]>} */
const kinds = {
  fare: ['Fare', 'ink'], tip: ['Tip', 'ink'], refund: ['Refund', 'warn'], adjustment: ['Adjustment', 'warn'], payment: ['Card charged', 'good'],
  repayment: ['Refund sent to the card', 'good'], cash: ['Cash taken by the driver', 'good'], receipt: ['Paid to the firm', 'good'],
  payout: ['Refund handed over', 'good'], waiver: ['Written off', 'warn'], dispute: ['Disputed at the bank', 'bad'],
};

/** @param {string} [cause] why a drive has no route */
export const straight = (cause) => (cause ? `, by great circle (${words(cause).toLowerCase()})` : '');

/** @param {Fare} fare */
export const fareItems = ({ items, total, currency }) => facts([
  ...items.map((item) => /** @type {[Child, Child]} */ ([words(item.name), money(item.amount, currency)])),
  [h('b', {}, 'Total'), h('b', {}, money(total, currency))],
]);

/** @param {Trip} trip @returns {Child[]} */
export function describeFare(trip) {
  const { payment } = trip, fare = trip.fare ?? (hasEnded(trip) && trip.review?.status !== 'pending' ? null : trip.quote);
  if (!fare) return [note(hasEnded(trip) ? 'Nothing was billed.' : 'The trip has no quote.')];
  /** @param {number} amount */
  const cost = (amount = 0) => amount > 0 && money(amount, fare.currency);
  return [
    fareItems(fare),
    note(!trip.fare && 'This is the quote. ', describeBasis(fare)),
    facts([
      ['Payment', dotted(words(payment.method), payment.account_id, payment.status !== 'none' && words(payment.status).toLowerCase())],
      ['Paid', cost(payment.paid)], ['Tipped', cost(payment.tipped)], ['Refunded', cost(payment.refunded)], ['Written off', cost(payment.waived)],
      ['Disputed', cost(payment.disputed)], ['The rider owes', cost(payment.owed)], ['The rider is owed', cost(-payment.owed)],
    ]),
  ];
}

/** @param {Fare} fare */
function describeBasis({ basis, distance_m, duration_s, fallback, no_route, fixed }) {
  if (fixed) return 'The price was fixed ahead.';
  const measures = basis === 'fee' ? '' : `: ${distance(distance_m)}, ${duration(duration_s)}`;
  return `Priced on ${bases[basis]}${measures}${straight(no_route)}.${fallback ? ` The trail was not used (${words(fallback).toLowerCase()}).` : ''}`;
}

/** @param {Entry[]} entries of one posting, which sum to zero @returns {Moment} */
function posting(entries) {
  const [{ kind, time, actor, reason, reference, currency }] = entries, [title, tone] = kinds[kind] ?? [words(kind), 'muted'];
  const person = entries.find((e) => /^(rider|account):/.test(e.account)) ?? entries.find((e) => e.account !== 'platform') ?? entries[0];
  return {
    time, title, tone, amount: money(kind === 'adjustment' ? person.amount : Math.abs(person.amount), currency),
    lines: [dotted(actor && `by ${actor}`, reason, reference), dotted(...entries.map((e) => `${e.account} ${e.amount > 0 ? '+' : ''}${money(e.amount, currency)}`))],
  };
}

/** @param {Trip} trip @param {Entry[]} entries */
export function describeStory({ payment, review, extra_changes = [], fare, quote }, entries) {
  const currency = (fare ?? quote)?.currency ?? '';
  /** @type {Moment[]} */
  const moments = [
    ...extra_changes.map(({ name, amount, time }) => ({ time, title: `Extra set: ${name}`, tone: 'muted', amount: money(amount, currency), lines: [] })),
    ...(review?.decided_at ? [{ time: review.decided_at, title: `Held fare ${review.status}`, tone: 'warn', lines: [dotted(`by ${review.actor}`, review.reason)] }] : []),
    ...[...Map.groupBy(entries, (entry) => entry.posting).values()].map(posting),
    // A transfer that moved no money has no posting.
    ...payment.transfers.filter((t) => t.status !== 'succeeded').map((t) => ({
      time: t.since, title: `Card ${t.kind === 'refund' ? 'refund' : `charge for the ${t.kind}`}: ${words(t.status).toLowerCase()}`,
      tone: t.status === 'failed' ? 'bad' : 'muted', amount: money(t.amount, currency), lines: [dotted(t.attempt > 1 && `attempt ${t.attempt}`, t.code && words(t.code), t.detail)],
    })),
  ];
  return moments.length > 0 && h('ol', { class: 'history' }, ...moments.sort((a, b) => Date.parse(a.time) - Date.parse(b.time)).map((m) => h('li', {},
    h('i', { class: 'dot', tone: m.tone }),
    h('div', {}, h('b', {}, m.title), ...m.lines.map((line) => line && h('small', {}, line))),
    h('span', {}, m.amount, h('small', {}, exactly(m.time))))));
}

// Amounts as people read them. A browser's own digits are those of coins in use,
// not ISO 4217's, so they come from the node.
/** @import {Attributes} from './dom.js' */
import { get, invalid } from './api.js';
import { h } from './dom.js';

/** @type {Map<string, number>} */
const digitsByCode = new Map();

export async function loadCurrencies() {
  /** @type {{currencies: {code: string, digits: number}[]}} */
  const { currencies } = await get('v1/currencies');
  for (const { code, digits } of currencies) digitsByCode.set(code, digits);
}

/** An old trip's currency may have left the table; its amounts stay in minor units. @param {string} currency */
export const unitName = (currency) => (digitsByCode.has(currency) ? currency : `minor units of ${currency}`);

/** How many minor units make one of what unitName names. @param {string} currency */
const minorUnits = (currency) => 10 ** (digitsByCode.get(currency) ?? 0);

/** @param {number} amount in minor units @param {string} currency */
export function money(amount, currency) {
  const digits = digitsByCode.get(currency);
  if (digits === undefined) return `${amount.toLocaleString()} ${unitName(currency)}`;
  return (amount / 10 ** digits).toLocaleString(undefined, { style: 'currency', currency, minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** An input that shows whole units, and reads as minor ones. @param {string} currency @param {number | undefined} amount @param {Attributes} attributes */
export function amountInput(currency, amount, attributes) {
  const units = minorUnits(currency);
  const input = h('input', { type: 'number', step: 1 / units, value: amount === undefined ? '' : (amount / units).toFixed(Math.log10(units)), ...attributes });
  return Object.assign(input, { read: () => (input.value === '' ? undefined : Math.round(input.valueAsNumber * units)) });
}

/** Whole units as typed, in minor ones. @param {string} text @param {string} currency @param {string} name of the field, for a refusal */
export function parseAmount(text, currency, name) {
  const digits = digitsByCode.get(currency) ?? 0, parts = text.match(/^\d+(?:\.(\d+))?$/);
  if (!parts || (parts[1] ?? '').length > digits) throw invalid(`${name} must be an amount in ${unitName(currency)}, such as ${(25).toFixed(digits)}`);
  return Math.round(Number(text) * minorUnits(currency));
}

export const currencyCodes = () => [...digitsByCode.keys()];

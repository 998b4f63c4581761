// Editing a tariff, with the fare of a sample trip beside it.
/** @import {Panel} from '../lib/route.js' */
import { call, get, invalid, mayConfigure, newKey, orNone, pathOf, Problem, problemOf, requireCluster } from '../lib/api.js';
import { toast } from '../lib/dialog.js';
import { h, select, show } from '../lib/dom.js';
import { sentence, timeZone, when } from '../lib/format.js';
import { amountInput, currencyCodes } from '../lib/money.js';
import { banner, dotted, field, markField, note, pill, row, rows, viewHeader } from '../lib/parts.js';
import { go, listLink } from '../lib/route.js';
import { section } from '../lib/section.js';
import { sampler } from './sample.js';

const pauseMs = 250, overridesEveryMs = 10_000;

/** The console has fields for the common rules, and passes the others on as JSON. @typedef {{city?: string, currency: string, time_zone: string, warnings?: string[], [rule: string]: unknown}} Tariff */

const amounts = {
  base: 'Base', minimum: 'Minimum', per_km: 'Per kilometre', per_minute: 'Per minute', booking_fee: 'Booking fee', cancel_fee: 'Cancellation fee', no_show_fee: 'No-show fee',
};
const numbers = { commission_percent: 'Commission (%)', pool_discount_percent: 'Shared ride discount (%)', cancel_grace_s: 'Free to cancel for (s)', no_show_wait_s: 'Wait before a no-show (s)' };

/** @type {Panel} */
export function tariffsPanel({ city }, signal) {
  const header = viewHeader('Tariff');
  return [header, section({ name: 'the tariffs', signal }, async () => {
    /** @type {{tariffs: Tariff[]}} */
    const { tariffs } = await get('v1/tariffs');
    const cities = tariffs.map((t) => t.city ?? ''), shown = city ?? (cities.includes('default') ? 'default' : cities[0] ?? 'default');
    const choice = select({ id: 'tariff-city', 'aria-label': 'City' }, { ...Object.fromEntries(cities.map((id) => [id, id])), ...(mayConfigure() && { '/': 'New tariff…' }) }, shown);
    choice.onchange = () => go(listLink({ city: choice.value }));
    if (cities.length > 0) header.append(choice);
    return [tariffForm(tariffs.find((t) => t.city === shown), shown === '/' ? '' : shown, signal)];
  })];
}

/** @param {Tariff | undefined} saved @param {string} cityId @param {AbortSignal} signal */
function tariffForm(saved, cityId, signal) {
  const { city: _, warnings = [], currency, time_zone, ...rules } = saved ?? /** @type {Tariff} */ ({ currency: 'USD', time_zone: timeZone, base: 0, per_km: 0, per_minute: 0 });
  const city = h('input', { name: 'city', required: true, maxlength: 128, value: cityId }), zone = h('input', { name: 'time_zone', required: true, value: time_zone });
  const code = select({ name: 'currency' }, Object.fromEntries([...currencyCodes(), currency].map((c) => [c, c])), currency);
  /** @param {string} name */
  const numberIn = (name) => (typeof rules[name] === 'number' && !(rules.meter && name.startsWith('per_')) ? rules[name] : undefined);
  const prices = Object.entries(amounts).map(([name, label]) => ({ name, label, input: amountInput(currency, numberIn(name), { name, min: 0 }) }));
  const plain = Object.entries(numbers).map(([name, label]) => ({ name, label, input: h('input', { name, type: 'number', step: 'any', min: 0, value: numberIn(name) }) }));
  const others = Object.fromEntries(Object.entries(rules).filter(([name, value]) => !(name in amounts || name in numbers || Array.isArray(value) && value.length === 0)));
  const json = h('textarea', { name: 'rules', class: 'code', rows: 8, spellcheck: 'false' }, JSON.stringify(others, null, 2));
  // The figures stay as they were typed, and become the new currency's.
  code.onchange = () => prices.forEach((price) => {
    const input = Object.assign(amountInput(code.value, undefined, { name: price.name, min: 0 }), { value: price.input.value });
    price.input.replaceWith(input);
    price.input = input;
  });

  /** @returns {Tariff} */
  function read() {
    let more;
    try {
      more = JSON.parse(json.value.trim() || '{}');
    } catch (error) {
      throw invalid(`the other rules are not JSON (${error instanceof Error && error.message})`);
    }
    return {
      ...more, currency: code.value, time_zone: zone.value.trim(), ...Object.fromEntries(prices.map(({ name, input }) => [name, input.read()])),
      ...Object.fromEntries(plain.map(({ name, input }) => [name, input.value === '' ? undefined : input.valueAsNumber])),
    };
  }

  const sample = sampler(read, () => saved, signal), outcome = h('p', { id: 'tariff-note', role: 'status' });
  const warned = h('div', {}, ...warnings.map((text) => banner('warn', `${sentence(text)}.`)));
  const form = h('form', { id: 'tariff' },
    h('div', { class: 'beside' },
      h('div', {}, warned, h('div', { class: 'grid' },
        !saved && field('City’s id, or default', city, { class: 'field whole' }), field('Currency', code), field('Time zone', zone),
        ...[...prices, ...plain].map(({ label, input }) => field(label, input)),
        field('Other rules, as JSON in minor units: periods, surge, meter, classes, taxes and so on', json, { class: 'field whole' })),
        section({ name: 'the overrides', title: 'Surge set by hand', everyMs: overridesEveryMs, signal }, readOverrides)),
      sample.element),
    h('footer', {}, outcome, mayConfigure() ? h('button', { class: 'primary' }, 'Save tariff') : note('You can try other prices here, but only an operator can save them.')));

  async function save() {
    const id = saved?.city ?? city.value.trim(), path = pathOf('tariffs', id), body = read();
    requireCluster();
    show(outcome, 'Saving…');
    /** @param {Tariff | null | undefined} tariff */
    const text = (tariff) => JSON.stringify({ ...tariff, warnings: null });
    if (text(await orNone(get(path))) !== text(saved)) throw new Problem(409, 'the tariff in force is no longer the one that you began with. Reload the page to see it');
    const isNew = !saved;
    saved = await call('PUT', path, { body, key: newKey() });
    show(warned, ...(saved?.warnings ?? []).map((warning) => banner('warn', `${sentence(warning)}.`)));
    show(outcome);
    toast('The tariff is saved. It applies to trips booked from now on.');
    if (isNew) go(listLink({ city: saved?.city ?? id }));
    else sample.update();
  }
  let timer = 0;
  form.oninput = () => {
    markField(form, '');
    show(outcome);
    clearTimeout(timer);
    timer = setTimeout(sample.update, pauseMs);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (mayConfigure()) save().catch((error) => {
      const { message } = problemOf(error);
      show(outcome, h('span', { class: 'error' }, sentence(message)));
      markField(form, message);
    });
  };
  sample.update();
  return form;
}

async function readOverrides() {
  /** @type {{overrides: {zone: string, factor: number, from?: string, until: string, actor?: string, warnings?: string[]}[]}} */
  const { overrides } = await get('v1/surge/overrides');
  return [rows(overrides.map(({ zone, factor, from, until, actor, warnings = [] }) => row({
    title: zone, lines: [dotted(from && `From ${when(from)}`, `Until ${when(until)}`, actor), ...warnings], side: [pill(`${factor.toLocaleString()}×`, 'bad')],
  })), 'None. Where there is surge, the map is shaded red.')];
}

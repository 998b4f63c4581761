// The settings' form. Its fields and their descriptions come from the node.
/** @import {Panel} from '../lib/route.js' */
/** @import {Settings} from '../lib/types.js' */
import { call, get, mayConfigure, problemOf, requireCluster } from '../lib/api.js';
import { h, show } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { markField, note, viewHeader } from '../lib/parts.js';
import { section } from '../lib/section.js';

/** @typedef {{components: {schemas: {Settings: {properties: Record<string, {description: string}>}}}}} OpenAPI */

/** @type {Panel} */
export const settingsPanel = (_, signal) => [viewHeader('Settings'), section({ name: 'the settings', signal }, async () => {
  /** @type {[Settings, OpenAPI]} */
  const [settings, { components }] = await Promise.all([get('v1/settings'), get('openapi.json')]);
  return [!mayConfigure() && note('Only an operator can change these.'), settingsForm(settings, components.schemas.Settings.properties)];
})];

/** @param {Settings} settings @param {Record<string, {description: string}>} described */
function settingsForm(settings, described) {
  const outcome = h('p', { id: 'settings-note', role: 'status' }), go = h('button', { class: 'primary' }, 'Save');
  const inputs = Object.entries(settings).map(([name, value]) =>
    h('input', { name, value, disabled: !mayConfigure(), ...(typeof value === 'number' ? { type: 'number', step: 'any', required: true } : { spellcheck: 'false' }) }));
  const form = h('form', { id: 'settings' },
    ...inputs.map((input) => h('label', {}, h('span', {}, h('code', {}, input.name), h('small', {}, described[input.name].description)), input)),
    mayConfigure() && h('footer', {}, outcome, go));

  // Only what was edited is sent, so another operator's changes stay. A value
  // equal to the one shown counts, since the node may no longer hold it.
  /** @type {Set<EventTarget | null>} */
  const edited = new Set();
  form.oninput = (event) => {
    edited.add(event.target);
    markField(form, '');
    show(outcome);
  };
  async function save() {
    const sent = new Map(inputs.filter((input) => edited.has(input)).map((input) => [input, input.value]));
    const body = Object.fromEntries([...sent.keys()].map((input) => [input.name, input.type === 'number' ? input.valueAsNumber : input.value.trim()]));
    requireCluster();
    show(outcome, 'Saving…');
    /** @type {Settings} */
    const held = await (sent.size ? call('PATCH', 'v1/settings', { body }) : get('v1/settings'));
    for (const input of inputs) {
      if (sent.get(input) === input.value) edited.delete(input);
      if (!edited.has(input)) input.value = String(held[input.name]);
    }
    show(outcome, sent.size ? 'Saved.' : 'Nothing was edited. These are the values in force.');
    // The page's security policy names the tile server.
    if ('tile_url' in body || 'tile_attribution' in body) location.reload();
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    save().catch((error) => {
      const { message } = problemOf(error);
      show(outcome, h('span', { class: 'error' }, sentence(message)));
      markField(form, message);
    });
  };
  return form;
}

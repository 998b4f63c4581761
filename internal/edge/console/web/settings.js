// @ts-check
// The settings' form. Its fields and their descriptions come from the node.
/** @import {Settings} from './types.js' */
import { call, get, Problem } from './api.js';
import { byId, h, show } from './dom.js';
import { sentence } from './format.js';

/** @typedef {{components: {schemas: {Settings: {properties: Record<string, {description: string}>}}}}} OpenAPI */

export async function openSettings() {
  const note = byId('settings-note');
  /** @param {unknown} error */
  const complain = (error) => {
    if (!(error instanceof Problem)) throw error;
    show(note, h('span', { class: 'error' }, sentence(error.message)));
  };
  show(note);
  show(byId('setting-fields'));
  /** @type {[Settings, OpenAPI] | void} */
  const loaded = await Promise.all([get('v1/settings'), get('openapi.json')]).catch(complain);
  if (!loaded) return;
  const [settings] = loaded;
  const described = loaded[1].components.schemas.Settings.properties;
  const inputs = Object.entries(settings).map(([name, value]) =>
    h('input', { name, value, ...(typeof value === 'number' ? { type: 'number', step: 'any', required: '' } : { spellcheck: 'false' }) }));
  byId('setting-fields').replaceChildren(...inputs.map((input) =>
    h('label', {}, h('span', {}, h('code', {}, input.name), h('small', {}, described[input.name].description)), input)));

  byId('settings').onsubmit = (event) => {
    event.preventDefault();
    save().catch(complain);
  };
  // Only what was edited is sent, so another operator's changes stay. A value
  // equal to the one shown counts, since the node may no longer hold it.
  /** @type {Set<EventTarget | null>} */
  const edited = new Set();
  byId('settings').oninput = (event) => {
    edited.add(event.target);
    show(note);
  };
  async function save() {
    const sent = new Map(inputs.filter((input) => edited.has(input)).map((input) => [input, input.value]));
    const body = Object.fromEntries([...sent.keys()].map((input) => [input.name, input.type === 'number' ? input.valueAsNumber : input.value.trim()]));
    /** @type {Settings} */
    const held = await (sent.size ? call('PATCH', 'v1/settings', { body }) : get('v1/settings'));
    for (const input of inputs) {
      if (sent.get(input) === input.value) edited.delete(input);
      if (!edited.has(input)) input.value = String(held[input.name]);
    }
    show(note, sent.size ? 'Saved.' : 'Nothing was edited. These are the values in force.');
    // The page's security policy names the tile server.
    if ('tile_url' in body || 'tile_attribution' in body) location.reload();
  }
}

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
  /** @type {[Settings, OpenAPI] | void} */
  const loaded = await Promise.all([get('v1/settings'), get('openapi.json')]).catch(complain);
  if (!loaded) return;
  let [settings] = loaded;
  const described = loaded[1].components.schemas.Settings.properties;
  const inputs = Object.entries(settings).map(([name, value]) =>
    h('input', { name, value, ...(typeof value === 'number' ? { type: 'number', step: 'any', required: '' } : { spellcheck: 'false' }) }));
  byId('setting-fields').replaceChildren(...inputs.map((input) =>
    h('label', {}, h('span', {}, h('code', {}, input.name), h('small', {}, described[input.name].description)), input)));

  byId('settings').onsubmit = (event) => {
    event.preventDefault();
    save().catch(complain);
  };
  // Only what was edited is sent, so another operator's changes stay.
  async function save() {
    const body = Object.fromEntries(inputs.map((input) => [input.name, input.type === 'number' ? input.valueAsNumber : input.value.trim()])
      .filter(([name, value]) => value !== settings[name]));
    await call('PATCH', 'v1/settings', { body });
    settings = { ...settings, ...body };
    show(note, 'Saved.');
    // The page's security policy names the tile server.
    if ('tile_url' in body || 'tile_attribution' in body) location.reload();
  }
}

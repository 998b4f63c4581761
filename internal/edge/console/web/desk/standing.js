// What the desk can do to a person: correct their details, end a shift, suspend them, sign them out, or erase them.
/** @import {Driver, Profile} from '../lib/types.js' */
import { call, invalid, pathOf, session } from '../lib/api.js';
import { ask } from '../lib/dialog.js';
import { button, h } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { dotted, field } from '../lib/parts.js';

const eraseMs = 16_000; // a node first asks every partition what is still open

/** @param {{role: 'driver' | 'rider', id: string, profile: Profile | null, driver: Driver | null}} person @param {() => void} changed */
export function personButtons({ role, id, profile, driver }, changed) {
  const path = pathOf(`${role}s`, id), name = profile?.name || id;
  /**
   * @param {string} key @param {Omit<Parameters<typeof ask>[0], 'subject'>} question
   * @param {(key: string) => Promise<unknown>} send @param {string} done
   */
  const action = (key, question, send, done) => button(question.title, { 'data-key': key, class: question.grave && 'danger' }, () =>
    ask({ ...question, subject: [h('b', {}, name), h('small', {}, dotted(words(role), id))] }, (once) => send(once).finally(changed).then(() => done)));
  /** @param {object} body @param {string} key */
  const patch = (body, key) => call('PATCH', `${path}/profile`, { body, key });

  const details = [h('input', { name: 'name', maxlength: 128, value: profile?.name ?? '' }), h('input', { name: 'phone', type: 'tel', maxlength: 64, value: profile?.phone ?? '' })];
  const typedId = h('input', { id: 'erase-id', required: true, autocomplete: 'off' });
  return [
    action('profile', { title: 'Edit profile', text: '', fields: details.map((input) => field(words(input.name), input)) },
      (key) => patch(Object.fromEntries(details.filter((input) => input.value !== input.defaultValue).map((input) => [input.name, input.value.trim()])), key),
      'The profile is saved.'),
    driver && driver.status !== 'offline' && action('shift', { title: 'End shift', text: 'They get no more offers, and their vehicle is free once their last trip has ended.' },
      (key) => call('PUT', path, { body: { status: 'offline' }, key }), 'The shift is ended.'),
    profile?.suspended
      ? action('lift', { title: 'Lift suspension', text: 'Their app works again.' }, (key) => patch({ suspended: false }, key), `${name} is no longer suspended.`)
      : action('suspend', { title: 'Suspend', grave: true, text: `Their app stops working, and they get no ${role === 'driver' ? 'offer' : 'booking'}. A ride under way goes on.` },
        (key) => patch({ suspended: true }, key), `${name} is suspended.`),
    session.token && action('revoke', { title: 'Revoke tokens', text: 'Signs them out of every phone, as for one that is lost. They can sign in again.' },
      () => call('POST', 'v1/tokens/revoke', { body: { role, subject: id } }), `The tokens of ${name} are revoked.`),
    action('erase', {
      title: 'Erase', grave: true, fields: [field('Type their id to confirm', typedId)],
      text: 'Removes their profile, trails, addresses and id from all that is kept. The ledger keeps its amounts. This cannot be undone.',
    }, async () => {
      if (typedId.value.trim() !== id.trim()) throw invalid('that is not their id');
      await call('DELETE', path, { waitMs: eraseMs });
    }, 'The erasure has begun.'),
  ];
}

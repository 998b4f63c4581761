// Numbers, times and codes as people read them.
/** @import {Point} from './types.js' */

/** @param {number} n */
export const count = (n) => Math.round(n).toLocaleString();

/** @param {number} n @param {string} thing */
export const plural = (n, thing) => `${count(n)} ${thing}${n === 1 ? '' : 's'}`;

/** A text that begins with a field's name keeps its spelling. @param {string} text */
export const sentence = (text) => (/^\w*[_.[]\w/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));

/** @param {string} code such as in_progress */
export const words = (code) => sentence(code.replace(/[_:]/g, ' '));

/** @param {number} s */
export function duration(s) {
  if (s < 1) return `${Math.round(Math.max(s, 0) * 1000)} ms`;
  if (s < 10) return `${s.toFixed(1)} s`;
  if (s < 120) return `${Math.round(s)} s`;
  if (s < 7200) return `${Math.round(s / 60)} min`;
  return s < 172800 ? `${Math.round(s / 3600)} h` : `${Math.round(s / 86400)} days`;
}

/** A time that is told to a caller. @param {number} s */
export const minutes = (s) => (s < 120 ? `${Math.max(Math.round(s / 60), 1)} min` : duration(s));

/** @param {string} time past or future */
export function fromNow(time) {
  const s = (Date.parse(time) - Date.now()) / 1000;
  if (Math.abs(s) < 60) return s < 0 ? 'just now' : 'now';
  return s < 0 ? `${minutes(-s)} ago` : `in ${minutes(s)}`;
}

const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const secondsFormat = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' });
const dayFormat = new Intl.DateTimeFormat(undefined, { weekday: 'short', day: 'numeric', month: 'short' });

/** @param {string | number} time */
export const clock = (time) => clockFormat.format(new Date(time));

/** Empty for today. @param {string | number} time */
export const day = (time) => (new Date(time).toDateString() === new Date().toDateString() ? '' : dayFormat.format(new Date(time)));

/** @param {string | number} time */
export const when = (time) => `${day(time)} ${clock(time)}`.trim();

/** @param {string} time */
export const exactly = (time) => `${day(time)} ${secondsFormat.format(new Date(time))}`.trim();

/** The value of a datetime-local input. @param {string | number} time */
export function localTime(time) {
  const at = new Date(time);
  return new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export const timeZone = clockFormat.resolvedOptions().timeZone;

/** @param {number} m */
export const distance = (m) => (m < 1000 ? `${Math.round(m)} m` : `${(m / 1000).toLocaleString(undefined, { maximumFractionDigits: 1 })} km`);

/** @param {Point} point */
export const address = (point) => point.address || `${point.lat.toFixed(5)}, ${point.lng.toFixed(5)}`;

/** Each status of a trip, in order, with its colour. @type {Record<string, string>} */
export const tripTones = {
  scheduled: 'muted', searching: 'warn', offered: 'warn', accepted: 'accent', arrived: 'accent',
  in_progress: 'accent', completed: 'good', cancelled: 'muted', unmatched: 'bad',
};

/** The same, with those of a driver. @type {Record<string, string>} */
export const statusTones = { ...tripTones, available: 'good', on_trip: 'accent', paused: 'warn', offline: 'muted' };

/** @param {{status: string}} trip */
export const hasEnded = (trip) => ['completed', 'cancelled', 'unmatched'].includes(trip.status);

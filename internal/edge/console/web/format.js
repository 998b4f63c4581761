// @ts-check
// Numbers, times and codes as people read them.

/** @param {number} n */
export const count = (n) => Math.round(n).toLocaleString();

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} code such as in_progress */
export const words = (code) => sentence(code.replaceAll('_', ' '));

/** @param {number} s */
export function duration(s) {
  if (s < 1) return `${Math.round(Math.max(s, 0) * 1000)} ms`;
  if (s < 10) return `${s.toFixed(1)} s`;
  if (s < 120) return `${Math.round(s)} s`;
  if (s < 7200) return `${Math.round(s / 60)} min`;
  return s < 172800 ? `${Math.round(s / 3600)} h` : `${Math.round(s / 86400)} days`;
}

/** @param {string} time */
export function ago(time) {
  const s = (Date.now() - Date.parse(time)) / 1000;
  if (s < 60) return 'just now';
  return s < 120 ? '1 min ago' : `${duration(s)} ago`;
}

/** @param {number} m */
export const distance = (m) => (m < 1000 ? `${Math.round(m)} m` : `${(m / 1000).toLocaleString(undefined, { maximumFractionDigits: 1 })} km`);

/** Each status of a trip, in order, with its colour. @type {Record<string, string>} */
export const statusTones = {
  scheduled: 'muted', searching: 'warn', offered: 'warn', accepted: 'accent', arrived: 'accent',
  in_progress: 'accent', completed: 'good', cancelled: 'muted', unmatched: 'bad',
};

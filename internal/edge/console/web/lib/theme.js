// Light and dark, and the style sheet's colours for the canvases.
import { byId, h } from './dom.js';

const storeKey = 'hailring.theme';
const systemDark = matchMedia('(prefers-color-scheme: dark)');
const nodeTones = 8;

/** @type {Map<string, string>} */
const resolved = new Map();

/** @param {string} tone a colour of the style sheet */
export function colour(tone) {
  let value = resolved.get(tone);
  if (!value) {
    const probe = document.body.appendChild(h('i'));
    probe.style.color = `var(--${tone})`;
    resolved.set(tone, value = getComputedStyle(probe).color);
    probe.remove();
  }
  return value;
}

/** @param {number} weight @param {number} px */
export const font = (weight, px) => `${weight} ${px}px ${getComputedStyle(document.body).fontFamily}`;

/** @param {number} index of a node, or -1 for none */
export const nodeTone = (index) => (index < 0 ? 'bad' : `node-${index % nodeTones}`);

/** Follows the system until the user chooses. @param {() => void} changed */
export function startTheme(changed) {
  const current = () => localStorage.getItem(storeKey) ?? (systemDark.matches ? 'dark' : 'light');
  function apply() {
    document.documentElement.dataset.theme = current();
    byId('theme').title = current() === 'dark' ? 'Light theme' : 'Dark theme';
    resolved.clear();
    changed();
  }
  byId('theme').onclick = () => {
    localStorage.setItem(storeKey, current() === 'dark' ? 'light' : 'dark');
    apply();
  };
  systemDark.onchange = apply;
  apply();
}

// Building the page. Strings only ever become text nodes, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** `tone` names a colour of the style sheet, and `share` a length from 0 to 1. @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined) continue;
    if (name === 'tone') setTone(element, String(value));
    else if (name === 'share') element.style.setProperty('--share', String(value));
    else element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
export const present = (children) => children.flatMap((child) => (!child ? [] : typeof child === 'string' ? new Text(child) : child));

/** @param {HTMLElement | SVGElement} element @param {string} tone */
export const setTone = (element, tone) => element.style.setProperty('--tone', `var(--${tone})`);

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag @param {Attributes} attributes @param {Child[]} children
 */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** @param {string} label @param {Attributes} attributes @param {() => void} press */
export function button(label, attributes, press) {
  return Object.assign(h('button', { type: 'button', ...attributes }, label), { onclick: press });
}

/** @param {Attributes} attributes @param {Record<string, string>} options labels by value */
export function select(attributes, options, chosen = '') {
  return h('select', attributes, ...Object.entries(options).map(([value, label]) => h('option', { value, selected: value === chosen }, label)));
}

/**
 * Makes an element's children look like these. It keeps the nodes that it can, so that a refresh
 * loses no click or selection, and focus follows a data-key. It is not for nodes that the caller keeps.
 * @param {Element} parent @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute('data-key');
  morph(parent, present(children));
  const heir = focused && parent.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** @param {Element} parent @param {Node[]} wanted */
function morph(parent, wanted) {
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(child);
    } else if (old instanceof HTMLElement && child instanceof HTMLElement && sameTag(old, child)) {
      old.onclick = child.onclick;
      morph(old, [...child.childNodes]);
    } else if (!old.isEqualNode(child)) {
      old.replaceWith(child);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {Element} a @param {Element} b */
const sameTag = (a, b) => a.tagName === b.tagName && a.attributes.length === b.attributes.length &&
  [...a.attributes].every(({ name, value }) => b.getAttribute(name) === value);

/** Keeps slips of the hand from changing anything. */
export function guardAgainstSlips() {
  // By a double click's second press, the button may have become Revive, or a dialog's may be under the pointer.
  addEventListener('click', (event) => {
    if (event.detail < 2 || !(event.target instanceof Element) || !event.target.closest('a, button:not(.repeats)')) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
  addEventListener('keydown', (event) => { if (event.repeat && event.key === 'Enter') event.preventDefault(); }, { capture: true });
  // A browser steps a focused number under the wheel, where the user means to scroll.
  addEventListener('wheel', ({ target }) => {
    if (target instanceof HTMLInputElement && target.type === 'number') target.blur();
  }, { capture: true, passive: true });
}

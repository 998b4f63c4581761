// @ts-check
// Building the page. Strings only ever become text nodes, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id of an input or a select */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Record<string, string | number>} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === 'tone') setTone(element, String(value));
    else element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/** @param {HTMLElement | SVGElement} element @param {string} tone a colour of style.css */
export const setTone = (element, tone) => element.style.setProperty('--tone', `var(--${tone})`);

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Record<string, string | number>} [attributes] @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag @param {Record<string, string | number>} attributes @param {Child[]} children
 */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** @param {string} label @param {Record<string, string>} attributes @param {() => void} press */
export function button(label, attributes, press) {
  return Object.assign(h('button', { type: 'button', ...attributes }, label), { onclick: press });
}

/**
 * Replaces an element's children. Those that look the same stay, so that a
 * refresh loses no click or selection, and focus follows a data-key.
 * @param {Element} parent @param {Child[]} children
 */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute('data-key');
  const wanted = present(children).map((child) => (typeof child === 'string' ? new Text(child) : child));
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  const heir = focused && parent.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** Says something at the foot of the map, or with '' nothing. @param {string} text */
export function hint(text) {
  show(byId('hint'), text);
  byId('hint').hidden = !text;
}

// The address says all that is open, so that Back, a reload and a pasted link work: #trips?status=completed&id=TRIP.
// The view and its filters fill the list pane. The parameters in detailKeys fill the detail pane.
/** @import {Child} from './dom.js' */
import { queryText } from './api.js';

/** Builds a pane's content. The signal fires when the user leaves it. @typedef {(params: Params, signal: AbortSignal) => Child[]} Panel */
/** @typedef {Record<string, string>} Params */

const detailKeys = ['book', 'edit', 'assign', 'id', 'driver', 'rider', 'vehicle'];
/** These views leave no room for a detail. */
export const wideViews = ['reports', 'tariffs', 'settings'];

export function here() {
  const [view, query] = location.hash.slice(1).split('?'), params = [...new URLSearchParams(query)];
  return {
    view: view || 'desk',
    list: Object.fromEntries(params.filter(([key]) => !detailKeys.includes(key))),
    detail: Object.fromEntries(params.filter(([key]) => detailKeys.includes(key))),
  };
}

/** @param {string} view @param {Params} params */
export const linkTo = (view, params = {}) => `#${[view, queryText(params)].filter(Boolean).join('?')}`;

/** Opens a detail beside the present list, or with none closes it. @param {Params} detail */
export function detailLink(detail = {}) {
  const { view, list } = here();
  return wideViews.includes(view) ? linkTo('desk', detail) : linkTo(view, { ...list, ...detail });
}

/** Gives the present view other filters. @param {Params} list */
export const listLink = (list) => linkTo(here().view, { ...list, ...here().detail });

/** The attributes of an `a` that opens a detail. @param {Params} detail */
export const toDetail = (detail = {}) => ({ href: detailLink(detail), 'data-detail': queryText(detail) });

/** The attributes of an `a` that changes the list. @param {Params} list */
export const toList = (list) => ({ href: listLink(list), 'data-list': queryText(list) });

/** A link in one pane outlasts changes to the other, whose part of the address it must keep. */
export function updateLinks() {
  for (const [name, linkOf] of Object.entries({ 'data-detail': detailLink, 'data-list': listLink })) {
    for (const a of document.querySelectorAll(`[${name}]`)) a.setAttribute('href', linkOf(Object.fromEntries(new URLSearchParams(a.getAttribute(name) ?? ''))));
  }
}

/** @param {string} link */
export function go(link) { location.hash = link; }

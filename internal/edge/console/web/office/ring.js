// The ring of partitions. Its spokes stay and change colour, so that a failover can be watched.
/** @import {Cluster} from '../lib/types.js' */
import { show, svg } from '../lib/dom.js';
import { nodeTone } from '../lib/theme.js';

/** Inner and outer radius of the leaders' band, and of each follower's. */
const bands = [[78, 99], [69, 75.5], [60, 66.5]];

export const ring = svg('svg', { id: 'ring', viewBox: '-100 -100 200 200', role: 'img' });

/** @param {Cluster} cluster */
export function showRing({ nodes, partitions }) {
  if (ring.querySelectorAll('g').length !== partitions.length) {
    ring.replaceChildren(
      ...partitions.map((_, i) => svg('g', {}, ...bands.map((band) => svg('path', { d: arc(i, partitions.length, band) })), svg('title', {}))),
      svg('text', { class: 'count', y: 4 }, String(partitions.length)), svg('text', { y: 23 }, 'partitions'));
  }
  ring.ariaLabel = `${partitions.filter((p) => p.leader).length} of ${partitions.length} partitions have a leader`;
  /** @param {string} id */
  const indexOf = (id) => nodes.findIndex((node) => node.id === id);
  // Sorted by owner, a node's share is one arc instead of confetti.
  const spokes = partitions.toSorted((a, b) => indexOf(a.target[0]) - indexOf(b.target[0]) || indexOf(a.target[1]) - indexOf(b.target[1]));
  ring.querySelectorAll('g').forEach((spoke, i) => {
    const { id, leader, replicas, moving } = spokes[i];
    const holders = [leader, ...replicas.filter((node) => node !== leader).sort((a, b) => spokes[i].target.indexOf(a) - spokes[i].target.indexOf(b))];
    spoke.querySelectorAll('path').forEach((path, band) => {
      const index = indexOf(holders[band]), missing = band > 0 && (index < 0 || nodes[index].state === 'dead');
      path.style.fill = `var(--${missing ? 'line' : nodeTone(index)})`;
      path.style.opacity = band === 0 || missing ? '1' : '0.5';
    });
    const names = holders.map((node) => nodes[indexOf(node)]?.http ?? 'nobody');
    show(/** @type {Element} */ (spoke.lastChild),
      `Partition ${id}: led by ${names[0]}, followed by ${names.slice(1).join(' and ') || 'nobody'}${moving ? '; moving' : ''}`);
  });
}

/** @param {number} i @param {number} n @param {number[]} band */
function arc(i, n, [inner, outer]) {
  const gap = Math.min(0.12, n / 400), from = (i + gap) / n, to = (i + 1 - gap) / n, large = n === 1 ? 1 : 0;
  /** @param {number} r @param {number} turn */
  const at = (r, turn) => `${r * Math.sin(turn * 2 * Math.PI)} ${-r * Math.cos(turn * 2 * Math.PI)}`;
  return `M${at(outer, from)}A${outer} ${outer} 0 ${large} 1 ${at(outer, to)}L${at(inner, to)}A${inner} ${inner} 0 ${large} 0 ${at(inner, from)}Z`;
}

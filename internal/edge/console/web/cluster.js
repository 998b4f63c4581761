// @ts-check
// The cluster's panel: the ring of partitions, and the nodes.
/** @import {Child} from './dom.js' */
/** @import {Cluster, Member} from './types.js' */
import { byId, h, show, svg } from './dom.js';
import { sentence } from './format.js';
import { nodeTone } from './theme.js';

/** Inner and outer radius of the leaders' band, and of each follower's. */
const bands = [[78, 99], [69, 75.5], [60, 66.5]];

/** @param {Cluster} cluster @returns {{label: string, tone: string, title: string}} */
export function verdictOf(cluster) {
  const down = cluster.nodes.filter((node) => node.state === 'dead').length;
  const leaderless = cluster.partitions.filter((p) => !p.leader).length;
  if (!cluster.cluster_id) return { label: 'Not founded', tone: 'warn', title: 'No cluster yet' };
  if (cluster.healthy) return { label: 'Healthy', tone: 'good', title: 'All partitions are healthy' };
  if (leaderless) return { label: 'Partly unavailable', tone: 'bad', title: `${leaderless} without a leader` };
  if (down) return { label: 'Degraded', tone: 'warn', title: `${down} ${down > 1 ? 'nodes' : 'node'} down, still serving` };
  return { label: 'Catching up', tone: 'warn', title: 'Replicas are catching up' };
}

/** @param {Cluster} cluster @param {(node: Member) => Child} control what ends a node's row */
export function showCluster(cluster, control) {
  showRing(cluster);
  const notes = cluster.healthy
    ? ['Each spoke is a partition, in the colours of its leader (outside) and its followers.']
    : cluster.problems.slice(0, 2).map((problem) => `${sentence(problem)}.`);
  show(byId('verdict'), h('h2', {}, verdictOf(cluster).title), ...notes.map((note) => h('p', {}, note)));
  show(byId('nodes'), ...cluster.nodes.map((node, i) => h('li', { class: `row ${node.state}` },
    h('i', { class: 'dot', tone: nodeTone(i) }),
    h('div', { class: 'main' }, h('b', {}, node.http || node.id), h('small', {}, [node.id, node.zone].filter(Boolean).join(' · '))),
    h('div', { class: 'side' },
      h('b', {}, node.state === 'dead' ? 'Down' : `${node.state === 'leaving' ? 'Leaving, leads' : 'Leads'} ${node.leaders}`),
      h('small', {}, `${node.replicas} replicas`)),
    control(node))));
}

/** The spokes stay and change colour, so that a failover can be watched. @param {Cluster} cluster */
function showRing({ nodes, partitions }) {
  const ring = byId('ring');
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

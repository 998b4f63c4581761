// The cluster's view: its partitions and nodes, and the health of what it is joined to.
/** @import {Child} from '../lib/dom.js' */
/** @import {Panel} from '../lib/route.js' */
/** @import {Cluster, Member, StreetMap, Webhook} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, show } from '../lib/dom.js';
import { count, distance, duration, fromNow, plural, sentence } from '../lib/format.js';
import { dotted, note, pill, row, rows, viewHeader } from '../lib/parts.js';
import { section } from '../lib/section.js';
import { nodeTone } from '../lib/theme.js';
import { map } from '../map/map.js';
import { plots } from './plots.js';
import { regionsSection } from './regions.js';
import { ring, showRing } from './ring.js';

const servicesEveryMs = 5000;
/** A webhook whose oldest event has waited this long is behind. */
const behindS = 60;

/** The demo puts its buttons here. @type {{node: (node: Member) => Child}} */
export const controls = { node: () => null };

const verdict = h('div', { id: 'verdict' }), problems = h('div'), nodes = h('ul', { id: 'nodes', class: 'rows' });

/**
 * An alarm is shown over every view. In an outage, no write can succeed.
 * @param {Cluster} cluster @returns {{label: string, tone: string, title: string, alarm?: string, outage?: boolean}}
 */
export function verdictOf(cluster) {
  const down = cluster.nodes.filter((node) => node.state === 'dead'), all = cluster.partitions.length;
  // A leader that has lost its followers takes a moment to step down.
  const stopped = cluster.partitions.filter((p) => !p.leader || 2 * down.filter((node) => p.replicas.includes(node.id)).length >= p.replicas.length).length;
  const cause = down.length > 0 ? `${new Intl.ListFormat('en').format(down.map((node) => node.http || node.id))} ${down.length > 1 ? 'are' : 'is'} down` : 'Partitions have no leader';
  if (!cluster.cluster_id) return { label: 'Not founded', tone: 'warn', title: 'No cluster yet', alarm: 'No cluster has been founded yet: run hailring init.' };
  const cut = cluster.links?.some((link) => link.state === 'down');
  if (cluster.healthy) return { label: cut ? 'Link down' : 'Healthy', tone: cut ? 'warn' : 'good', title: 'All partitions are healthy' };
  if (stopped === all) return { label: 'Unavailable', tone: 'bad', title: 'No partition takes writes', alarm: `${cause}, so no trip can be booked or changed.`, outage: true };
  if (stopped > 0) {
    return { label: 'Partly unavailable', tone: 'bad', title: `${stopped} of ${all} take no writes`, alarm: down.length > 1 ? `${cause}, so some trips cannot be booked or changed.` : '' };
  }
  if (down.length > 0) return { label: 'Degraded', tone: 'warn', title: `${plural(down.length, 'node')} down, still serving` };
  return { label: 'Catching up', tone: 'warn', title: 'Replicas are catching up' };
}

/** @param {Cluster} cluster */
export function showCluster(cluster) {
  showRing(cluster);
  show(verdict, h('h2', {}, verdictOf(cluster).title), h('small', {}, 'Each spoke is a partition, in the colours of its leader (outside) and its followers.'));
  show(problems, ...cluster.problems.map((problem) => note(`${sentence(problem)}.`)));
  show(nodes, ...cluster.nodes.map((node, i) => row({
    lead: h('i', { class: node.state === 'dead' ? 'dot hollow' : 'dot', tone: nodeTone(i) }), title: node.http || node.id,
    lines: [dotted(node.id, node.zone), node.state === 'dead' ? h('span', { class: 'error' }, 'Down')
      : `${node.state === 'leaving' ? 'Leaving, leads' : 'Leads'} ${node.leaders} of its ${node.replicas} replicas`],
    side: [controls.node(node)],
  })));
}

async function readMaps() {
  /** @type {{maps: StreetMap[]}} */
  const { maps } = await get('v1/roads');
  return [rows(maps.map((m) => row({
    title: m.name, side: [pill('In force', 'good')],
    lines: [
      dotted(`${distance(m.length_m)} of road`, m.street_names > 0 ? plural(m.street_names, 'street name') : 'no street names: load it again to search them'),
      dotted(m.learnt_trips > 0 ? `Speeds learnt from ${plural(m.learnt_trips, 'trip')}` : 'Default speeds', m.time_zone),
    ],
  })), 'No street map is loaded, so times and distances are by great circle.')];
}

async function readWebhooks() {
  /** @type {{webhooks: Webhook[]}} */
  const { webhooks } = await get('v1/webhooks');
  return [rows(webhooks.map(({ url, paused, paused_by, delivery: { pending, lag_s, missed, last_delivered_at, last_error } }) => {
    const failing = pending > 0 && last_error && Date.parse(last_error.time) > Date.parse(last_delivered_at ?? '1970-01-01');
    return row({
      title: url, side: [paused ? pill(paused_by === 'gone' ? 'Gone' : 'Paused', 'warn') : failing ? pill('Failing', 'bad') : lag_s > behindS ? pill('Behind', 'warn') : pill('Healthy', 'good')],
      lines: [
        dotted(pending > 0 ? `${count(pending)} waiting, for up to ${duration(lag_s)}` : 'Nothing waiting',
          last_delivered_at && `last delivered ${fromNow(last_delivered_at)}`, missed > 0 && `${count(missed)} missed`),
        failing && dotted(`Failed ${fromNow(last_error.time)}`, last_error.detail),
      ],
    });
  }), 'No webhook is registered.')];
}

/** @type {Panel} */
export function clusterPanel(_, signal) {
  map.backdrop.setCells({ shown: true });
  signal.addEventListener('abort', () => map.backdrop.setCells({ shown: false }));
  return [
    viewHeader('Cluster', h('a', { href: 'openapi.json' }, 'OpenAPI')), h('div', { id: 'ring-row' }, ring, verdict), problems, nodes,
    regionsSection(), plots(signal),
    section({ name: 'the maps', title: 'Street maps', everyMs: servicesEveryMs, signal }, readMaps),
    section({ name: 'the webhooks', title: 'Webhooks', everyMs: servicesEveryMs, signal }, readWebhooks),
  ];
}

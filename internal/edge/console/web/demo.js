// What only `hailring demo` has: booking by any click, killing its nodes, and cutting its regions' link.
import { call, get, poll, problemOf } from './lib/api.js';
import { toast } from './lib/dialog.js';
import { button } from './lib/dom.js';
import { sentence } from './lib/format.js';
import { map } from './map/map.js';
import { controls } from './office/cluster.js';
import { controls as regionControls } from './office/regions.js';

const everyMs = 1000;

/** @param {() => void} changed asks for the cluster to be shown again */
export function startDemo(changed) {
  /** @type {{http: string, running: boolean}[]} */
  let processes = [];
  const refresh = poll(everyMs, async () => {
    const before = JSON.stringify(processes);
    processes = await get('demo/nodes');
    if (JSON.stringify(processes) !== before) changed();
  });
  controls.node = (node) => {
    const index = processes.findIndex((process) => process.http === node.http);
    if (index < 0) return null;
    const verb = processes[index].running ? 'kill' : 'revive';
    const attributes = { class: verb === 'kill' ? 'danger' : 'primary', 'data-key': node.id, 'aria-label': `${sentence(verb)} ${node.http}` };
    return button(sentence(verb), attributes, () => {
      toast('');
      call('POST', `demo/nodes/${index + 1}/${verb}`).then(refresh, (error) => toast(sentence(problemOf(error).message)));
    });
  };
  regionControls.link = ({ name, link }) => {
    const verb = link?.state === 'up' ? 'cut' : 'mend';
    return button(sentence(verb), { class: verb === 'cut' ? 'danger' : 'primary', 'data-key': `link-${name}`, 'aria-label': `${sentence(verb)} the link to ${name}` }, () => {
      call('POST', `demo/link/${verb}`).then(
        () => toast(`The link is ${verb === 'cut' ? 'cut' : 'mended'}. The regions notice within 2 s.`), (error) => toast(sentence(problemOf(error).message)));
    });
  };
  map.invite('Click the map to book a ride');
}

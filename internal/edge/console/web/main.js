// @ts-check
// Starts the console, and keeps watch on its node.
/** @import {Child} from './dom.js' */
/** @import {Cluster, Member} from './types.js' */
import { get, poll, Problem, session } from './api.js';
import { showCluster, verdictOf } from './cluster.js';
import { startBooking, startSwitches } from './demo.js';
import { byId, setTone, show } from './dom.js';
import { LiveMap } from './map.js';
import { loadCurrencies } from './money.js';
import { startPlots } from './plots.js';
import { openSettings } from './settings.js';
import { needsToken, signIn, signOut } from './signin.js';
import { startTheme } from './theme.js';
import { startTrip } from './trip.js';
import { startTrips } from './trips.js';

const everyMs = 1000;

const map = new LiveMap();
let started = false;
let heardAt = new Date();
/** @type {(node: Member) => Child} */
let nodeControl = () => null;

/** @param {string} label @param {string} tone */
function showHealth(label, tone) {
  show(byId('health'), label);
  setTone(byId('health'), tone);
}

async function readCluster() {
  /** @type {Cluster} */
  const cluster = await get('v1/cluster');
  cluster.nodes.sort((a, b) => a.http.localeCompare(b.http, 'en', { numeric: true }));
  heardAt = new Date();
  byId('lost').hidden = true;
  byId('sign-out').hidden = !session.token;
  const { label, tone } = verdictOf(cluster);
  showHealth(label, tone);
  showCluster(cluster, nodeControl);
  map.setCluster(cluster);
  if (!started && cluster.cluster_id) {
    map.setTiles(await get('v1/settings'));
    await loadCurrencies();
    start();
  }
}

const refreshCluster = poll(everyMs, () => readCluster().catch((error) => {
  if (error instanceof Problem && needsToken(error)) return signIn(error).then(readCluster);
  throw error;
}), (problem) => {
  showHealth('No contact', 'bad');
  const cause = problem.status === 0 ? `Lost contact with the node at ${location.host}` : `The node cannot answer (${problem.message})`;
  show(byId('lost'), `${cause}. This is how things stood at ${heardAt.toLocaleTimeString()}. Trying again; every other node serves this page too.`);
  byId('lost').hidden = false;
});

/** Starts all that needs a founded cluster, and a token if it has a secret. */
function start() {
  started = true;
  map.start();
  startPlots();
  if (session.demo) {
    startBooking(map);
    nodeControl = startSwitches(refreshCluster);
  }
  const searchTrips = startTrips(), openTrip = startTrip(map);
  function navigate() {
    const [, tab = 'cluster'] = location.hash.match(/^#(settings|trips)\b/) ?? [];
    const tripId = new URLSearchParams(location.hash.split('?')[1]).get('id') ?? '';
    const panel = tripId ? 'trip' : tab;
    for (const section of document.querySelectorAll('.panel')) section.toggleAttribute('hidden', section.id !== `panel-${panel}`);
    for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.getAttribute('href') === `#${tab}` ? 'page' : null;
    openTrip(tripId);
    if (panel === 'trips') searchTrips();
    if (panel === 'settings') openSettings();
  }
  addEventListener('hashchange', navigate);
  navigate();
}

startTheme(() => map.repaint());
byId('sign-out').onclick = signOut;
// A browser steps a focused number under the wheel, where the operator means to scroll.
addEventListener('wheel', ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === 'number') target.blur();
}, { capture: true, passive: true });

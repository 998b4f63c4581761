// Starts the console, keeps watch on its node, and fills the two panes from the address.
/** @import {Panel, Params} from './lib/route.js' */
/** @import {Cluster} from './lib/types.js' */
import { startDemo } from './demo.js';
import { assignPanel } from './desk/assign.js';
import { bookingPanel, startBooking } from './desk/booking.js';
import { editPanel } from './desk/edit.js';
import { peoplePanel } from './desk/people.js';
import { driverPanel, riderPanel, vehiclePanel } from './desk/person.js';
import { deskPanel, watchQueues } from './desk/queues.js';
import { tripPanel } from './desk/trip.js';
import { tripsPanel } from './desk/trips.js';
import { get, poll, problemOf, session } from './lib/api.js';
import { byId, guardAgainstSlips, present, setTone, show } from './lib/dom.js';
import { loadCurrencies } from './lib/money.js';
import { detailLink, go, here, linkTo, updateLinks, wideViews } from './lib/route.js';
import { needsToken, signIn, signOut } from './lib/signin.js';
import { startTheme } from './lib/theme.js';
import { map } from './map/map.js';
import { clusterPanel, showCluster, verdictOf } from './office/cluster.js';
import { watchRegions } from './office/regions.js';
import { reportsPanel } from './office/reports.js';
import { settingsPanel } from './office/settings.js';
import { tariffsPanel } from './office/tariffs.js';

const everyMs = 1000;

/** @type {Record<string, Panel>} */
const views = { desk: deskPanel, trips: tripsPanel, people: peoplePanel, reports: reportsPanel, tariffs: tariffsPanel, cluster: clusterPanel, settings: settingsPanel };
/** By the parameter that opens each. @type {Record<string, Panel>} */
const details = { book: bookingPanel, edit: editPanel, assign: assignPanel, id: tripPanel, driver: driverPanel, rider: riderPanel, vehicle: vehiclePanel };

/** A pane is filled again only when its own part of the address changes. @param {HTMLElement} element */
function pane(element) {
  let shown = '', leave = new AbortController();
  /** @param {Panel | undefined} panel @param {Params} params */
  return (panel, params) => {
    const wanted = JSON.stringify([panel?.name, params]);
    if (wanted === shown) return;
    const focused = element.contains(document.activeElement) && document.activeElement?.id;
    leave.abort();
    [shown, leave, element.hidden] = [wanted, new AbortController(), !panel];
    element.replaceChildren(...present(panel?.(params, leave.signal) ?? []));
    element.scrollTo(0, 0);
    (focused && byId(focused) || element).focus({ preventScroll: true });
  };
}
const fillList = pane(byId('list')), fillDetail = pane(byId('detail'));

function navigate() {
  const { view, list, detail } = here(), wide = wideViews.includes(view);
  document.querySelector('main')?.classList.toggle('wide', wide);
  fillList(Object.hasOwn(views, view) ? views[view] : deskPanel, list);
  fillDetail(wide ? undefined : details[Object.keys(detail)[0]], detail);
  updateLinks();
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.getAttribute('href') === `#${view}` ? 'page' : null;
  for (const link of document.querySelectorAll('a.row')) link.ariaCurrent = link.getAttribute('href') === location.hash ? 'true' : null;
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
  if (event.key === 'Escape') return map.dismiss() || 'edit' in here().detail || go(detailLink()); // an edit would be lost
  if (event.target instanceof Element && event.target.matches('input, select, textarea')) return;
  if (event.key === '/') byId('find-text').focus();
  else if (event.key.toLowerCase() === 'b') startBooking();
  else return;
  event.preventDefault();
}

/** Starts all that needs a founded cluster, and a token if it has a secret. */
async function start() {
  const [settings] = await Promise.all([get('v1/settings'), loadCurrencies()]);
  map.start(settings);
  map.bookFrom = (pickup) => startBooking({ pickup });
  if (session.demo) startDemo(refreshCluster);
  watchQueues();
  watchRegions();
  byId('new-booking').onclick = () => startBooking();
  byId('find').onsubmit = (event) => {
    event.preventDefault();
    go(linkTo('people', { q: /** @type {HTMLInputElement} */ (byId('find-text')).value.trim() }));
  };
  addEventListener('keydown', shortcut);
  addEventListener('hashchange', navigate);
  navigate();
}

let started = false;
let heardAt = new Date();

/** @param {string} label @param {string} tone @param {string} alarm */
function showHealth(label, tone, alarm) {
  show(byId('health'), label);
  setTone(byId('health'), tone);
  show(byId('lost'), alarm);
  byId('lost').hidden = !alarm;
}

async function readCluster() {
  /** @type {Cluster} */
  const cluster = await get('v1/cluster');
  cluster.nodes.sort((a, b) => a.http.localeCompare(b.http, 'en', { numeric: true }));
  heardAt = new Date();
  const { label, tone, alarm = '', outage } = verdictOf(cluster), { role, sub } = session.caller;
  session.outage = outage ? alarm : '';
  showHealth(label, tone, alarm);
  byId('sign-out').hidden = !session.token;
  show(byId('caller'), session.token && (sub ? `${sub} (${role})` : role));
  showCluster(cluster);
  map.backdrop.setCells({ cluster });
  if (started || !cluster.cluster_id) return;
  await start();
  started = true;
}

const refreshCluster = poll(everyMs, () => readCluster().catch((error) => {
  if (needsToken(problemOf(error))) return signIn(error).then(readCluster);
  throw error;
}), {
  failed(problem) {
    const cause = problem.status === 0 ? `Lost contact with the node at ${location.host}` : `The node cannot answer (${problem.message})`;
    showHealth('No contact', 'bad', `${cause}. This is how things stood at ${heardAt.toLocaleTimeString()}. Trying again; every other node serves this page too.`);
  },
});

startTheme(() => map.repaint());
guardAgainstSlips();
byId('sign-out').onclick = signOut;

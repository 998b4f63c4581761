// Calls to the node that served the page.

const tokenKey = 'hailring.token';
const timeoutMs = 6000; // a node answers within 5 s, if only with a 503

/** Something that failed, in words for the user. Its status is 0 if no node answered. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail @param {string} [code] */
  constructor(status, detail, code = '') {
    super(detail);
    this.status = status;
    this.code = code;
  }

  /** Whether the call surely had no effect. */
  get refused() { return this.status >= 400 && this.status < 500; }

  /** Whether the request itself was refused. One that was turned away unread says nothing of an earlier copy. */
  get judged() { return this.refused && ![401, 408, 429].includes(this.status); }
}

/** The page's own refusal of what was typed. @param {string} detail */
export const invalid = (detail) => new Problem(422, detail);

/** Any other error is a bug, and is thrown on. @param {unknown} error */
export function problemOf(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/** Turns a 404 into null. @template T @param {Promise<T>} reply @returns {Promise<T | null>} */
export const orNone = (reply) => reply.catch((error) => (problemOf(error).status === 404 ? null : Promise.reject(error)));

/** The token lasts as long as the tab. */
export const session = {
  get token() { return sessionStorage.getItem(tokenKey) ?? ''; },
  set token(text) { sessionStorage.setItem(tokenKey, text); },
  /** What the token claims, which decides only what is shown. With no secret, everyone is an operator. @returns {{role: string, sub?: string}} */
  get caller() {
    if (!this.token) return { role: 'operator' };
    const claims = atob(this.token.split('.')[1].replaceAll('-', '+').replaceAll('_', '/'));
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(claims, (c) => c.charCodeAt(0))));
  },
  /** Whether `hailring demo` serves the page. */
  demo: false,
  /** Why the cluster can take no write at all, or ''. */
  outage: '',
};

export const mayConfigure = () => session.caller.role === 'operator';

/** Spares the user a wait that can only end in doubt. */
export function requireCluster() {
  if (session.outage) throw new Problem(503, `nothing was sent. ${session.outage}`);
}

/**
 * Paths are relative, so the console works behind a proxy's prefix.
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, key?: string, version?: number, waitMs?: number}} [options]
 * @returns {Promise<T>}
 */
export async function call(method, path, { body, key, version, waitMs = timeoutMs } = {}) {
  const headers = new Headers({ 'Content-Type': 'application/json' });
  if (session.token) headers.set('Authorization', `Bearer ${session.token}`);
  if (key) headers.set('Idempotency-Key', key);
  if (version) headers.set('If-Match', `"${version}"`);
  let response, reply;
  try {
    response = await fetch(path, { method, headers, body: JSON.stringify(body), cache: 'no-store', signal: AbortSignal.timeout(waitMs) });
    reply = response.status === 204 ? {} : await response.json();
  } catch {
    throw new Problem(0, 'the node did not answer');
  }
  session.demo = response.headers.has('Hailring-Demo');
  if (!response.ok) throw new Problem(response.status, reply.detail ?? `the answer was ${response.status}`, reply.code);
  return reply;
}

/** Empty values are left out. @param {Record<string, string | number>} query */
export const queryText = (query) => String(new URLSearchParams(Object.entries(query).filter(([, v]) => v !== '').map(([k, v]) => [k, String(v)])));

/**
 * @template T
 * @param {string} path @param {Record<string, string | number>} [query] @param {number} [waitMs]
 * @returns {Promise<T>}
 */
export function get(path, query = {}, waitMs = timeoutMs) {
  const text = queryText(query);
  return call('GET', text ? `${path}?${text}` : path, { waitMs });
}

/** An idempotency key. crypto.randomUUID is missing over plain HTTP. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

/** @param {string} collection such as trips @param {string} id */
export const pathOf = (collection, id) => `v1/${collection}/${encodeURIComponent(id)}`;

/**
 * Repeats a task while the page is visible, never two at once.
 * @param {number} everyMs
 * @param {() => Promise<void>} task
 * @param {{failed?: (problem: Problem) => void, signal?: AbortSignal, unseen?: boolean}} [options] the signal ends it, and
 *   `unseen` has it go on in a hidden tab
 * @returns {() => void} runs the task as soon as it can
 */
export function poll(everyMs, task, { failed, signal, unseen } = {}) {
  let timer = 0, running = false, again = false;
  async function run() {
    clearTimeout(timer);
    again = running;
    if (running || signal?.aborted) return;
    running = true;
    const began = performance.now();
    try {
      if (unseen || !document.hidden) await task();
    } catch (error) {
      const problem = problemOf(error);
      if (!signal?.aborted) failed?.(problem);
    } finally {
      running = false;
      // A slow node gets as long a rest as it took to answer.
      const tookMs = performance.now() - began;
      timer = setTimeout(run, again ? 0 : Math.max(everyMs - tookMs, tookMs));
    }
  }
  timer = setTimeout(run);
  document.addEventListener('visibilitychange', run, { signal });
  return run;
}

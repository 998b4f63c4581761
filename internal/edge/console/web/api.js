// @ts-check
// Calls to the node that served the page.

const tokenKey = 'hailring.token';
const timeoutMs = 6000; // a node answers within 5 s, if only with a 503

/** A call that failed. Its status is 0 if no node answered. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail @param {string} [code] */
  constructor(status, detail, code = '') {
    super(detail);
    this.status = status;
    this.code = code;
  }

  /** Whether the call surely had no effect. */
  get refused() { return this.status >= 400 && this.status < 500; }
}

/** The token lasts as long as the tab. */
export const session = {
  get token() { return sessionStorage.getItem(tokenKey) ?? ''; },
  set token(text) { sessionStorage.setItem(tokenKey, text); },
  /** Whether `hailring demo` serves the page. */
  demo: false,
};

/**
 * Paths are relative, so the console works behind a proxy's prefix.
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, key?: string, waitMs?: number}} [options]
 * @returns {Promise<T>}
 */
export async function call(method, path, { body, key, waitMs = timeoutMs } = {}) {
  const headers = new Headers({ 'Content-Type': 'application/json' });
  if (session.token) headers.set('Authorization', `Bearer ${session.token}`);
  if (key) headers.set('Idempotency-Key', key);
  let response, reply;
  try {
    response = await fetch(path, { method, headers, body: JSON.stringify(body), cache: 'no-store', signal: AbortSignal.timeout(waitMs) });
    reply = await response.json();
  } catch {
    throw new Problem(0, 'the node did not answer');
  }
  session.demo = response.headers.has('Hailring-Demo');
  if (!response.ok) throw new Problem(response.status, reply.detail ?? `the answer was ${response.status}`, reply.code);
  return reply;
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, string | number>} [query] empty values are left out
 * @returns {Promise<T>}
 */
export function get(path, query = {}) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, v]) => v !== '').map(([k, v]) => [k, String(v)])));
  return call('GET', text ? `${path}?${text}` : path);
}

/** An idempotency key. crypto.randomUUID is missing over plain HTTP. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join('-');

/** @param {string} id */
export const tripPath = (id) => `v1/trips/${encodeURIComponent(id)}`;

/**
 * Repeats a task while the page is visible, never two at once.
 * @param {number} everyMs
 * @param {() => Promise<void>} task
 * @param {(problem: Problem) => void} [failed]
 * @returns {() => void} runs the task as soon as it can
 */
export function poll(everyMs, task, failed = () => {}) {
  let timer = 0, running = false, again = false;
  async function run() {
    clearTimeout(timer);
    again = running;
    if (running) return;
    running = true;
    const began = performance.now();
    try {
      if (!document.hidden) await task();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      failed(error);
    } finally {
      running = false;
      // A slow node gets as long a rest as it took to answer.
      const tookMs = performance.now() - began;
      timer = setTimeout(run, again ? 0 : Math.max(everyMs - tookMs, tookMs));
    }
  }
  timer = setTimeout(run);
  return run;
}

// Asking for a dispatcher's or an operator's token.
/** @import {Problem} from './api.js' */
import { get, problemOf, session } from './api.js';
import { byId } from './dom.js';
import { sentence } from './format.js';

const dialog = /** @type {HTMLDialogElement} */ (byId('sign-in'));
const input = /** @type {HTMLInputElement} */ (byId('token'));

/** @param {Problem} problem */
export const needsToken = (problem) => problem.status === 401 || problem.status === 403;

/** @param {Problem} problem */
const explain = (problem) => (problem.status === 403 ? 'This is not an operator’s or a dispatcher’s token.' : sentence(problem.message));

/** Resolves once the node has taken a token. @param {Problem} refusal @returns {Promise<void>} */
export function signIn(refusal) {
  const error = byId('sign-in-error');
  error.textContent = session.token && explain(refusal);
  session.token = '';
  dialog.onclose = () => dialog.showModal(); // there is nothing to see without one
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onsubmit = async (event) => {
      event.preventDefault();
      const token = input.value.replace(/^\s*bearer\s/i, '').replace(/[\s"']/g, '');
      if (!/^[\w-]+\.[\w-]+\.[\w-]+$/.test(token)) {
        error.textContent = 'A token has three parts of letters and digits, with dots between them.';
        return;
      }
      session.token = token;
      try {
        await get('v1/console/activity');
      } catch (thrown) {
        const problem = problemOf(thrown);
        // A 503 comes after the token has passed.
        if (problem.status !== 503) {
          session.token = '';
          error.textContent = explain(problem);
          return;
        }
      }
      input.value = '';
      dialog.onclose = null;
      dialog.close();
      resolve();
    };
  });
}

export function signOut() {
  session.token = '';
  location.reload();
}

// Signing in and out. The token is kept for this tab only, and never in the address.

import { ApiError, causeOf, createApi } from './api.js';
import { resumeEditors, suspendEditors } from './dialog.js';
import { byId } from './dom.js';
import { recall, remember } from './storage.js';

/**
 * One object for the life of the page, so that a dialog that outlives a token goes on with the next and its role.
 * @typedef {{api: import('./api.js').Api, role: import('../types.js').Role}} Session
 */

const RETRY_MS = 2000;
const WRONG_TOKEN = 'That token is not valid for this daemon. Check it and try again.';
const WEAK_TOKEN = 'That token may only read metrics. Use viewer.token or operator.token.';

/**
 * @param {(session: Session | null) => void} onChange
 * @returns {{signIn: (token: string) => Promise<void>, expire: () => void}} With no token, `signIn` uses the tab's.
 */
export function createSession(onChange) {
  const input = /** @type {HTMLInputElement} */ (byId('token'));
  const [form, problem, signOut] = ['sign-in', 'sign-in-problem', 'sign-out'].map(byId);
  let attempt = 0;
  let accepted = '';
  /** @type {Session} */
  const session = { api: createApi(() => accepted), role: 'viewer' };

  /** @param {string} cause */
  function ask(cause) {
    onChange(null);
    form.hidden = false;
    signOut.hidden = true;
    problem.textContent = suspendEditors() ? `${cause} What you were editing is kept.` : cause;
    problem.hidden = !cause;
    input.focus();
  }

  /** @param {string} cause */
  function forget(cause) {
    remember('sessionStorage', 'token', '');
    ask(cause);
  }

  /** @param {string} given */
  async function signIn(given) {
    const token = given || recall('sessionStorage', 'token');
    const mine = ++attempt;
    if (!/^[!-~]+$/.test(token)) return forget(token && WRONG_TOKEN);
    const answer = await createApi(() => token).get('/whoami').catch((error) => (error instanceof ApiError ? error : new ApiError(0, causeOf(error))));
    if (mine !== attempt) return;
    if (answer.status === 401 || answer.status === 403) return forget(answer.status === 401 ? WRONG_TOKEN : WEAK_TOKEN);
    remember('sessionStorage', 'token', token);
    if (answer instanceof ApiError) {
      setTimeout(() => mine === attempt && signIn(token), RETRY_MS);
      return ask(`Not signed in yet: ${answer.message}. Retrying.`);
    }
    input.value = '';
    form.hidden = true;
    signOut.hidden = false;
    signOut.title = `Signed in as ${answer.role}`;
    accepted = token;
    session.role = answer.role;
    onChange(session);
    resumeEditors();
  }

  form.addEventListener('submit', (event) => {
    event.preventDefault();
    signIn(input.value.trim());
  });
  signOut.addEventListener('click', () => {
    remember('sessionStorage', 'token', '');
    // Nothing that was read stays in the document.
    location.reload();
  });
  return { signIn, expire: () => forget('The daemon no longer accepts your token. Sign in again.') };
}

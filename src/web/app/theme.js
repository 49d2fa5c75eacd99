import { recall, remember } from './storage.js';

/**
 * Follows the system's theme until the button chooses the other one.
 * @param {HTMLElement} button
 */
export function startTheme(button) {
  const system = matchMedia('(prefers-color-scheme: dark)');
  let chosen = recall('localStorage', 'theme');
  const isDark = () => (chosen ? chosen === 'dark' : system.matches);

  function show() {
    document.documentElement.dataset.theme = isDark() ? 'dark' : 'light';
    button.textContent = isDark() ? 'Light theme' : 'Dark theme';
  }

  button.addEventListener('click', () => {
    const other = isDark() ? 'light' : 'dark';
    chosen = (other === 'dark') === system.matches ? '' : other;
    remember('localStorage', 'theme', chosen);
    show();
  });
  system.addEventListener('change', show);
  show();
}

// A labelled menu whose options change while it is on the page.

import { element } from '../app/dom.js';
import { patch } from '../app/patch.js';

/**
 * @param {string} name
 * @param {(value: string) => void} onChoose
 */
export function createMenu(name, onChoose) {
  const menu = element('select', { 'aria-label': name });
  menu.addEventListener('change', () => onChoose(menu.value));
  return {
    view: element('label', { class: 'menu' }, element('span', { class: 'muted' }, name), menu),
    /**
     * @param {string[][]} options Each is a value and its label.
     * @param {string} chosen Listed even if it is not among the options, since it may come from the address.
     */
    show(options, chosen) {
      const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
      patch(menu, all.map(([value, label]) => element('option', { value, 'data-key': value }, label)));
      if (menu.value !== chosen) menu.value = chosen;
    },
  };
}

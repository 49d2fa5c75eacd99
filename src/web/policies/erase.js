// Asks before URI filters are erased.

import { confirmLoss } from '../app/confirm.js';
import { element } from '../app/dom.js';

/**
 * The details of a question.
 * @param {string[]} filters Those that the step erases.
 */
export function listErased(filters) {
  if (!filters.length) return [];
  return [
    element('p', { class: 'warning' }, `This erases ${filters.length === 1 ? 'a URI filter' : `${filters.length} URI filters`}:`),
    element('ul', {}, ...filters.map((filter) => element('li', {}, filter))),
  ];
}

/**
 * Resolves to true at once if there is no filter to lose.
 * @param {string} title
 * @param {string[]} filters
 */
export async function mayErase(title, filters) {
  return !filters.length || confirmLoss({ title, details: listErased(filters), action: filters.length === 1 ? 'Erase the filter' : 'Erase the filters' });
}

// The tabs in the bar.

import { byId } from './dom.js';

/**
 * @param {(change: {page: string}) => void} go
 * @returns {(page: string) => string} Marks a page's tab and returns the page; an unknown one is the map, whose name is empty.
 */
export function createTabs(go) {
  const tabs = [...byId('tabs').querySelectorAll('button')];
  for (const tab of tabs) tab.addEventListener('click', () => go({ page: tab.value }));
  return (page) => {
    const current = tabs.find((tab) => tab.value === page) ?? tabs[0];
    for (const tab of tabs) tab.ariaCurrent = tab === current ? 'page' : null;
    return current.value;
  };
}

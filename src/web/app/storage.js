// What the browser remembers. One that forbids storage still gets a working page.

/**
 * @param {'localStorage' | 'sessionStorage'} area
 * @param {string} name
 */
export function recall(area, name) {
  try {
    return window[area].getItem(`talkmap.${name}`) ?? '';
  } catch {
    return '';
  }
}

/**
 * @param {'localStorage' | 'sessionStorage'} area
 * @param {string} name
 * @param {string} value Empty to forget.
 */
export function remember(area, name, value) {
  try {
    if (value) window[area].setItem(`talkmap.${name}`, value);
    else window[area].removeItem(`talkmap.${name}`);
  } catch {
    // It then lasts until the page is reloaded.
  }
}

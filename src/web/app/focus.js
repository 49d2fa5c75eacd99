// Gives the keyboard a place to go on from when the control that had it is removed or hidden.

const REGIONS = '#panel, #tasks, nav, article, dialog, main';
const CONTROLS = ':is(button, input, select, textarea):enabled, a[href]';

/** @param {ParentNode} parent @param {string} selector */
function visibleIn(parent, selector) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)].filter((found) => found.checkVisibility()));
}

/** The focus goes to the control that has taken the lost one's place in its region, or else to the page's main part. */
export function keepFocus() {
  /** @type {{control: HTMLElement, region: Element | null, index: number, byKeyboard: boolean} | null} */
  let last = null;

  /** @param {Event} event */
  function note({ target: control, type }) {
    if (control === document.body) return;
    last = null;
    // The map keeps the focus of its own shapes.
    if (!(control instanceof HTMLElement)) return;
    const region = control.closest(REGIONS);
    const index = region ? Math.max(0, visibleIn(region, CONTROLS).indexOf(control)) : 0;
    last = { control, region, index, byKeyboard: type === 'keydown' || control.matches(':focus-visible') };
  }

  function restore() {
    if (!last || (document.activeElement !== document.body && document.activeElement !== last.control) || last.control.checkVisibility()) return;
    const { region, index, byKeyboard } = last;
    if (!region?.checkVisibility()) {
      visibleIn(document, 'main')[0]?.focus({ preventScroll: true });
    } else if (byKeyboard) {
      // Not after a click, since a list that has the focus stops following. An empty region is still loading.
      const controls = visibleIn(region, CONTROLS);
      (controls[index] ?? controls.at(-1))?.focus({ preventScroll: true });
    }
  }

  for (const type of ['focusin', 'keydown']) document.addEventListener(type, note, true);
  document.addEventListener('pointerdown', ({ target }) => {
    if (!(target instanceof Node && last?.control.contains(target))) last = null;
  }, true);
  new MutationObserver(restore).observe(document.body, { subtree: true, childList: true, attributeFilter: ['hidden'] });
}

// What lies over the map: the legend, the zoom buttons and the tooltip.

import { element, fill, svg } from '../app/dom.js';
import { hexagonPath } from './grid.js';
import { ZOOM_STEP } from './keys.js';
import { shorten, widthForRate } from './labels.js';

const TOOLTIP_CHARACTERS = 240;

/** @param {string} text @param {string} kind @param {string} d @param {number} [width] */
function legendEntry(text, kind, d, width) {
  const sign = svg('svg', { viewBox: '-12 -9 24 18', 'aria-hidden': 'true' }, svg('path', { class: kind, d, 'stroke-width': width }));
  return element('li', {}, sign, text);
}

export function createLegend() {
  const line = 'M-12 0h24';
  return element('ul', { class: 'comb-legend', 'aria-label': 'Legend' },
    legendEntry('process', 'process', hexagonPath(8)),
    legendEntry('outside address', 'outside', hexagonPath(8)),
    legendEntry('1/s', 'rate', line, widthForRate(1)),
    legendEntry('1,000/s', 'rate', line, widthForRate(1000)),
    legendEntry('failing', 'failing', line, 3));
}

/** @param {ReturnType<typeof import('./camera.js').createCamera>} camera */
export function createZoomButtons(camera) {
  /** @param {string} label @param {string} key @param {string} d @param {() => void} onclick */
  const button = (label, key, d, onclick) => element('button', { type: 'button', 'aria-label': label, title: `${label} (${key})`, onclick },
    svg('svg', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, svg('path', { d })));
  return element('div', { class: 'comb-zoom' },
    button('Zoom in', '+', 'M3 8h10M8 3v10', () => camera.zoomBy(ZOOM_STEP)),
    button('Zoom out', '−', 'M3 8h10', () => camera.zoomBy(1 / ZOOM_STEP)),
    button('Fit', '0', 'M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4', camera.fit));
}

/** The tooltip repeats a shape's accessible name, so screen readers skip it. @param {HTMLElement} root */
export function createTooltip(root) {
  const tooltip = element('div', { class: 'comb-tooltip', 'aria-hidden': 'true', hidden: true });
  root.append(tooltip);
  return (/** @type {import('./shapes.js').Shape | undefined} */ shape) => {
    tooltip.hidden = !shape;
    if (!shape) return fill(tooltip);
    const { title, detail } = shape.words;
    fill(tooltip, element('strong', {}, shorten(title, TOOLTIP_CHARACTERS)), shorten(detail, TOOLTIP_CHARACTERS));
    const room = root.getBoundingClientRect();
    const box = shape.control.getBoundingClientRect();
    const left = box.left + box.width / 2 - room.left - tooltip.offsetWidth / 2;
    const above = box.top - room.top - tooltip.offsetHeight - 10;
    const top = above >= 0 ? above : box.bottom - room.top + 10;
    const within = (/** @type {number} */ value, /** @type {number} */ most) => `${Math.max(4, Math.min(most - 4, value))}px`;
    tooltip.style.translate = `${within(left, room.width - tooltip.offsetWidth)} ${within(top, room.height - tooltip.offsetHeight)}`;
    return undefined;
  };
}

// Pan and zoom: by dragging, pinching, the wheel, and calls from buttons and keys.

import { least } from './layout.js';

/** @typedef {import('./grid.js').Box} Box */
/** @typedef {import('./grid.js').Point} Point */
/** @typedef {import('../types.js').View} View The map's point at the middle of the frame, and the scale. */
/** @typedef {View & {frame?: {width: number, height: number}}} FramedView A frame of another size scales it to show as much. */

const ZOOM_MIN = 0.03;
const ZOOM_MAX = 4;
const FIT_ZOOM_MAX = 1.35;
const FIT_MARGIN = { x: 20, y: 34 }; // Pixels, which keep the legend off the cells.
const DRAG_THRESHOLD = 4;

/** @param {number} zoom */
function boundedZoom(zoom) {
  return Math.min(ZOOM_MAX, Math.max(ZOOM_MIN, zoom));
}

/** @param {SVGElement} frame @param {{panBy: (x: number, y: number) => void, zoomBy: (factor: number, at: Point) => void}} camera */
function followPointers(frame, { panBy, zoomBy }) {
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  /** @param {Point} point */
  const fromMiddle = (point) => {
    const box = frame.getBoundingClientRect();
    return { x: point.x - box.left - box.width / 2, y: point.y - box.top - box.height / 2 };
  };
  frame.addEventListener('pointerdown', (event) => {
    if (event.isPrimary) pointers.clear();
    if (event.button === 0) pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    frame.classList.remove('dragged');
  });
  frame.addEventListener('pointermove', (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || event.buttons === 0) return;
    const now = { x: event.clientX, y: event.clientY };
    if (!frame.classList.contains('dragged') && Math.hypot(now.x - last.x, now.y - last.y) < DRAG_THRESHOLD) return;
    frame.classList.add('dragged');
    frame.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, now);
    const other = [...pointers.values()].find((point) => point !== now);
    if (!other) panBy(last.x - now.x, last.y - now.y);
    else zoomBy(Math.hypot(now.x - other.x, now.y - other.y) / (Math.hypot(last.x - other.x, last.y - other.y) || 1), fromMiddle(other));
  });
  frame.addEventListener('lostpointercapture', (event) => {
    if (event.target === frame) pointers.delete(event.pointerId);
  });
  // The click that ends a drag selects nothing.
  frame.addEventListener('click', (event) => {
    if (frame.classList.contains('dragged')) event.stopImmediatePropagation();
    frame.classList.remove('dragged');
  }, true);
  frame.addEventListener('wheel', (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === 0 ? 1 : 30) * (event.ctrlKey ? 4 : 1);
    zoomBy(2 ** (-Math.max(-300, Math.min(300, pixels)) / 400), fromMiddle({ x: event.clientX, y: event.clientY }));
  }, { passive: false });
}

/**
 * @param {SVGElement} frame The `svg` element.
 * @param {SVGElement} world The group in it that moves.
 * @param {(view: FramedView | null) => void} onView Told when the user has moved the view; null means "fit".
 */
export function createCamera(frame, world, onView) {
  let view = { x: 0, y: 0, zoom: 1 };
  /** @type {FramedView | null} Null while it fits the content. */
  let chosen = null;
  let size = { width: 0, height: 0 };
  /** @type {Box | null} */
  let content = null;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let report;

  function draw() {
    const x = size.width / 2 - view.x * view.zoom;
    const y = size.height / 2 - view.y * view.zoom;
    world.setAttribute('transform', `translate(${x} ${y}) scale(${view.zoom})`);
    // In steps, because each change restyles the whole map.
    const pixel = (2 ** (Math.round(-3 * Math.log2(Math.min(1, view.zoom))) / 3)).toFixed(2);
    if (frame.style.getPropertyValue('--pixel') !== pixel) frame.style.setProperty('--pixel', pixel);
    frame.classList.toggle('far', view.zoom < 0.4);
  }

  function refresh() {
    size = { width: frame.clientWidth, height: frame.clientHeight };
    if (chosen) {
      const { width, height } = chosen.frame ?? size;
      view = { x: chosen.x, y: chosen.y, zoom: boundedZoom(chosen.zoom * (Math.min(size.width / width, size.height / height) || 1)) };
    } else if (content) {
      const across = (size.width - 2 * FIT_MARGIN.x) / (content.right - content.left);
      const down = (size.height - 2 * FIT_MARGIN.y) / (content.bottom - content.top);
      const zoom = boundedZoom(Math.min(FIT_ZOOM_MAX, across, down));
      view = { x: (content.left + content.right) / 2, y: (content.top + content.bottom + FIT_MARGIN.y / zoom) / 2, zoom };
    }
    draw();
  }

  /** @param {Box} box */
  function shows(box) {
    const across = size.width / 2 / view.zoom;
    const down = size.height / 2 / view.zoom;
    return box.left >= view.x - across && box.right <= view.x + across && box.top >= view.y - down && box.bottom <= view.y + down;
  }

  function tell() {
    clearTimeout(report);
    report = undefined;
    onView(chosen && { ...chosen, x: Math.round(chosen.x), y: Math.round(chosen.y) });
  }

  /** @param {View} next */
  function move(next) {
    view = next;
    chosen = { ...next, frame: size };
    draw();
    // Browsers limit how often the address may change.
    report ??= setTimeout(tell, 120);
  }

  /** By screen pixels. @param {number} x @param {number} y */
  function panBy(x, y) {
    move({ x: view.x + x / view.zoom, y: view.y + y / view.zoom, zoom: view.zoom });
  }

  /** @param {number} factor @param {Point} [at] The spot that stays still, in pixels from the frame's middle. */
  function zoomBy(factor, at = { x: 0, y: 0 }) {
    const zoom = boundedZoom(view.zoom * factor);
    const shift = 1 / view.zoom - 1 / zoom;
    move({ x: view.x + at.x * shift, y: view.y + at.y * shift, zoom });
  }

  /** A view that is not three numbers counts as "fit". @param {FramedView | null} next */
  function setView(next) {
    if (!next && !chosen) return;
    clearTimeout(report);
    report = undefined;
    chosen = next && [next.x, next.y, next.zoom].every(Number.isFinite) ? next : null;
    refresh();
  }

  followPointers(frame, { panBy, zoomBy });
  new ResizeObserver(refresh).observe(frame);

  return {
    panBy,
    zoomBy,
    setView,
    fit() {
      setView(null);
      onView(null);
    },
    /** Sets what "fit" shows. Unless `anew`, the view stays still while all of that is in sight.
     * @param {Box | null} box @param {boolean} anew */
    setContent(box, anew) {
      const stays = content && box && !anew && shows(box);
      content = box;
      if (!stays) refresh();
    },
    /** Keeps a zoomed view on what was nearest its middle, when things have moved. @param {{from: Point, to: Point}[]} moves */
    follow(moves) {
      if (!chosen || moves.length === 0) return;
      const { from, to } = least(moves, (each) => Math.hypot(each.from.x - view.x, each.from.y - view.y));
      if (from.x === to.x && from.y === to.y) return;
      move({ x: view.x + to.x - from.x, y: view.y + to.y - from.y, zoom: view.zoom });
      tell();
    },
    /** Pans to a box that is out of sight. @param {Box | null} box */
    reveal(box) {
      if (box && size.width > 0 && !shows(box)) move({ x: (box.left + box.right) / 2, y: (box.top + box.bottom) / 2, zoom: view.zoom });
    },
  };
}

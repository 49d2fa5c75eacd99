// The elements of one node or one edge. They are made once and then changed in place, so focus survives a refresh.

import { setText, svg } from '../app/dom.js';
import { formatTitle } from '../app/format.js';
import { failureMark } from '../app/trouble.js';
import { RADIUS, hexagonPath } from './grid.js';
import { describeEdge, describeNode, shorten, widthForRate, wrapName } from './labels.js';
import { arrowPaths } from './routes.js';

/** @typedef {import('../types.js').Edge} Edge */
/** @typedef {import('../types.js').Node} Node */
/** @typedef {import('./grid.js').Point} Point */
/**
 * @typedef {object} Shape
 * @property {'node' | 'edge'} kind
 * @property {string} id
 * @property {SVGGElement} control Has the role, the name and the focus.
 * @property {SVGGElement} trim Decoration in another layer: an edge's arrow, or a node's name in large.
 * @property {string[]} ends The ids of an edge's caller and callee, or the node's own.
 * @property {Point} at
 * @property {{title: string, detail: string}} words
 */
/** @typedef {Record<'arrows' | 'failingArrows' | 'cells' | 'handles' | 'callouts', SVGGElement>} Layers */

/** Leaves an equal value alone, which spares the browser a repaint.
 * @param {Element} element @param {string} name @param {string} value */
export function setAttribute(element, name, value) {
  if (element.getAttribute(name) !== value) element.setAttribute(name, value);
}

/** Sets a class on both of a shape's parts. @param {Shape} shape @param {string} name @param {boolean} on */
export function flagShape(shape, name, on) {
  shape.control.classList.toggle(name, on);
  shape.trim.classList.toggle(name, on);
}

/** @param {Shape} shape @param {Point} at @param {Shape['words']} words */
function placeShape(shape, at, words) {
  shape.at = at;
  shape.words = words;
  setAttribute(shape.control, 'transform', `translate(${at.x.toFixed(1)} ${at.y.toFixed(1)})`);
  setAttribute(shape.control, 'aria-label', `${words.title}, ${words.detail}`);
}

/** @param {Shape['kind']} kind @param {string} id @returns {Shape} */
function blankShape(kind, id) {
  const control = svg('g', { class: `comb-${kind}`, role: 'button', tabindex: -1, [`data-${kind}`]: id });
  const trim = svg('g', { class: kind === 'edge' ? 'comb-arrow' : 'comb-callout' });
  return { kind, id, control, trim, ends: [id], at: { x: 0, y: 0 }, words: { title: '', detail: '' } };
}

/** The text in a hexagon. What does not fit stays in the document, at no size. @param {Node} node */
function nameElements(node) {
  const { size, lines, rest } = wrapName(formatTitle(node));
  const leading = size * 1.15;
  const top = (-(lines.length - 1) * leading) / 2;
  const name = svg('text', { class: 'comb-name', 'font-size': size },
    ...lines.map((line, index) => svg('tspan', { x: 0, y: (top + index * leading).toFixed(1) }, line)),
    rest && svg('tspan', { class: 'comb-rest' }, rest), rest && '…');
  if (node.kind === 'process' || formatTitle(node) === node.name) return [name];
  return [name, svg('text', { class: 'comb-address', y: RADIUS + 12 }, node.name)];
}

/** @param {string} id @param {Layers} layers */
export function createNodeShape(id, layers) {
  const shape = blankShape('node', id);
  const ring = svg('path', { class: 'comb-ring', d: hexagonPath(RADIUS + 8) });
  const hexagon = svg('path', { class: 'comb-hexagon', d: hexagonPath(RADIUS) });
  const callout = svg('text');
  let named = '';
  shape.trim.append(callout);
  layers.cells.append(shape.control);
  layers.callouts.append(shape.trim);
  return Object.assign(shape, {
    /** @param {Node} node @param {Point} at @param {boolean} failing */
    draw(node, at, failing) {
      const name = JSON.stringify([node.name, formatTitle(node)]);
      if (name !== named) shape.control.replaceChildren(ring, hexagon, ...nameElements(node));
      named = name;
      placeShape(shape, at, describeNode(node, failing));
      flagShape(shape, 'outside', node.kind !== 'process');
      flagShape(shape, 'failing', failing);
    },
    /** Repeats the name at a size that can be read from afar. @param {'above' | 'below' | null} side */
    callOut(side) {
      setText(callout, side ? shorten(shape.words.title, 28) : '');
      setAttribute(shape.trim, 'transform', `translate(${shape.at.x} ${shape.at.y + (side === 'below' ? RADIUS : -RADIUS)})`);
      shape.trim.classList.toggle('below', side === 'below');
    },
  });
}

/** @param {string} id @param {Layers} layers */
export function createEdgeShape(id, layers) {
  const shape = blankShape('edge', id);
  const [reach, line, head] = ['reach', 'line', 'head'].map((part) => svg('path', { class: `comb-${part}` }));
  const plate = svg('rect', { y: -10, height: 20, rx: 10 });
  const [sign, figure] = [svg('tspan'), svg('tspan', { class: 'comb-figure' })];
  /** @type {{route?: import('./routes.js').Route, width?: number}} */
  let drawn = {};
  shape.trim.append(reach, line, head);
  shape.control.append(svg('g', { class: 'comb-mark' }, plate, svg('text', {}, sign, figure)));
  layers.handles.append(shape.control);
  return Object.assign(shape, {
    /** @param {Edge} edge @param {import('./routes.js').Route} route @param {Node} source @param {Node} target */
    draw(edge, route, source, target) {
      const width = widthForRate(edge.calls_per_second);
      if (drawn.route !== route || drawn.width !== width) {
        const paths = arrowPaths(route, width);
        setAttribute(reach, 'd', paths.line);
        setAttribute(line, 'd', paths.line);
        setAttribute(head, 'd', paths.head);
        shape.trim.style.setProperty('--width', `${width}px`);
        drawn = { route, width };
      }
      const text = failureMark(edge);
      const plateWidth = Math.max(20, 10 + text.length * 6.4);
      setText(sign, text.slice(0, 1));
      setText(figure, text.slice(1));
      setAttribute(plate, 'x', (-plateWidth / 2).toFixed(1));
      setAttribute(plate, 'width', plateWidth.toFixed(1));
      shape.ends = [edge.source, edge.target];
      placeShape(shape, text ? route.mark : route.handle, describeEdge(edge, source, target));
      flagShape(shape, 'failing', text !== '');
      const layer = text ? layers.failingArrows : layers.arrows;
      if (shape.trim.parentNode !== layer) layer.append(shape.trim);
    },
  });
}

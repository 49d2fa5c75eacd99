// A trace as a waterfall. Its buttons name their actions, and the page listens.

import { element, svg } from '../app/dom.js';
import { formatDuration, formatName } from '../app/format.js';
import { marked } from '../panels/body.js';
import { goButton } from '../panels/parts.js';
import { describeCall, statusBadge } from '../panels/sample_list.js';
import { foldRows, hasFailed } from './fold.js';

/**
 * @typedef {import('../types.js').Span} Span
 * @typedef {import('../types.js').Trace} Trace
 */

const MAX_INDENTS = 12;
const BAR_WIDTH = 1000;
const THINNEST_BAR = 3;
const LINKS = {
  header: 'both carry one trace or request id',
  thread: 'one thread served the request and made the call',
  goroutine: 'one goroutine served the request and made the call',
  event_loop: "the last message that the caller's thread had read belonged to the request",
  same_request: 'the caller passed on the same method and URI',
  timing: 'the last message that had reached the caller belonged to the request',
};

/** @param {Span} span */
export function describeLink({ link, certain }) {
  if (!link) return 'None is known: it is a root.';
  return certain ? `Certain: ${LINKS[link]}.` : `Inferred, and may be wrong: ${LINKS[link]}.`;
}

/**
 * @param {Span[]} spans
 * @param {Trace} trace
 */
function bars(spans, trace) {
  const scale = BAR_WIDTH / (trace.duration_ms || 1);
  const boxes = spans.map((span) => {
    const width = Math.max(span.duration_ms * scale, THINNEST_BAR);
    return svg('rect', { x: Math.min(span.offset_ms * scale, BAR_WIDTH - width), width, height: 1 });
  });
  const style = `${hasFailed(spans[0]) ? 'bad' : ''} ${spans[0].certain ? '' : 'inferred'}`;
  return svg('svg', { class: style, viewBox: `0 0 ${BAR_WIDTH} 1`, preserveAspectRatio: 'none', 'aria-hidden': 'true' }, ...boxes);
}

/**
 * @param {import('./fold.js').Row} row
 * @param {Trace} trace
 * @param {string} chosen
 */
function drawRow({ spans, depth, key, open }, trace, chosen) {
  const [first] = spans;
  const repeats = spans.length > 1;
  const label = element('span', { class: 'label' },
    ...Array.from({ length: Math.min(depth, MAX_INDENTS) }, () => element('i')),
    element('strong', {}, formatName(first.target)),
    element('code', {}, ...marked(repeats ? `${spans.length} x ${first.endpoint}` : describeCall(first))),
    !first.certain && element('span', { class: 'badge warning', title: describeLink(first) }, 'inferred'),
    !open && spans.some(({ id }) => id === trace.origin) && element('span', { class: 'badge bad' }, 'origin'),
    !repeats && first.profiled && element('span', { class: 'badge stacks' }, 'stacks'));
  const total = spans.reduce((sum, span) => sum + span.duration_ms, 0);
  const cells = [label, statusBadge(first), element('span', { class: 'muted' }, formatDuration(total)), bars(spans, trace)];
  const button = repeats
    ? element('button', { type: 'button', 'data-fold': key, 'aria-expanded': String(open) }, ...cells)
    : goButton({ span: first.id, zoom: '' }, '', ...cells);
  if (!repeats && first.id === chosen) button.ariaCurrent = 'true';
  return element('li', { 'data-key': key }, button);
}

/**
 * @param {Trace} trace
 * @param {string} chosen A span's id.
 * @param {Set<string>} opened
 */
export function waterfall(trace, chosen, opened) {
  const rows = foldRows(trace.spans, chosen, opened).map((row) => drawRow(row, trace, chosen));
  return element('ol', { class: 'waterfall', 'aria-label': 'Calls' }, ...rows);
}

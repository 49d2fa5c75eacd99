// An edge's figures over the window, as small charts that share one cursor.

import { element, svg } from '../app/dom.js';
import { formatBytes, formatCount, formatDuration, formatLocal, formatRate, formatSpan, formatTime } from '../app/format.js';
import { unwatchedSeconds } from '../app/trouble.js';

/**
 * @typedef {import('../types.js').Point} Point
 * @typedef {import('../types.js').Series} Series
 * @typedef {{name: string, tone: string, value: (point: Point) => number | undefined, rare?: boolean}} Line A rare one is drawn only if it rises above 0.
 * @typedef {{title: string, format: (value: number) => string, lines: Line[], when?: (point: Point) => number}} Chart With `when`, it shows only if a point has that.
 */

const PLOT = { width: 220, height: 84, left: 50, right: 216, top: 7, bottom: 68 };
const DAY_SECONDS = 86400;

/**
 * @param {Exclude<keyof Point, 'time' | 'watched' | 'latency_ms' | 'connect_ms'>} field
 * @returns {Line['value']}
 */
function rateOf(field) {
  return (point) => point[field] / point.watched_seconds;
}

/** @type {Chart[]} */
const CHARTS = [
  { title: 'Call rate', format: formatRate, lines: [{ name: '', tone: 'first', value: rateOf('calls') }] },
  {
    title: 'Errors',
    format: formatRate,
    lines: [
      { name: 'errors', tone: 'bad', value: rateOf('errors') },
      { name: 'unanswered', tone: 'bad second', value: rateOf('unanswered'), rare: true },
      { name: 'abandoned', tone: 'third', value: rateOf('abandoned'), rare: true },
      { name: 'refused logins', tone: 'bad third', value: rateOf('refused_logins'), rare: true },
      { name: 'failed connects', tone: 'first', value: rateOf('failed_connects'), rare: true },
      { name: 'slow connects', tone: 'second', value: rateOf('slow_connects'), rare: true },
    ],
  },
  {
    title: 'One-way messages',
    format: formatRate,
    lines: [{ name: '', tone: 'first', value: rateOf('one_way') }],
    when: (point) => point.one_way,
  },
  {
    title: 'Waiting requests',
    format: formatCount,
    lines: [{ name: '', tone: 'bad', value: (point) => point.waiting }],
    when: (point) => point.waiting,
  },
  {
    title: 'Connect time',
    format: formatDuration,
    lines: [
      { name: 'p50', tone: 'first', value: (point) => point.connect_ms?.p50 },
      { name: 'max', tone: 'third', value: (point) => point.connect_ms?.max },
    ],
    when: (point) => point.slow_connects,
  },
  {
    title: 'Latency',
    format: formatDuration,
    lines: [
      { name: 'p50', tone: 'first', value: (point) => point.latency_ms?.p50 },
      { name: 'p90', tone: 'second', value: (point) => point.latency_ms?.p90 },
      { name: 'p99', tone: 'third', value: (point) => point.latency_ms?.p99 },
    ],
  },
  {
    title: 'Bytes',
    format: (value) => `${formatBytes(value)}/s`,
    lines: [
      { name: 'request', tone: 'first', value: rateOf('request_bytes') },
      { name: 'response', tone: 'third', value: rateOf('response_bytes') },
    ],
  },
];

/** An endpoint has only calls, errors and latency. */
const ENDPOINT_CHARTS = CHARTS.filter(({ title }) => ['Call rate', 'Errors', 'Latency'].includes(title))
  .map((chart) => ({ ...chart, lines: chart.lines.filter(({ rare }) => !rare) }));
const ALL_CHARTS = [...CHARTS, ...ENDPOINT_CHARTS];

/**
 * A round number at or above the peak, whose half is round too.
 * @param {number} peak
 */
function axisTop(peak) {
  if (!peak) return 1;
  const power = 10 ** Math.floor(Math.log10(peak));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power >= peak) ?? 10);
}

/**
 * @param {number} index
 * @param {number} count
 */
function xOf(index, count) {
  return PLOT.left + (PLOT.right - PLOT.left) * (count > 1 ? index / (count - 1) : 0.5);
}

/**
 * @param {Line} line
 * @param {Series} series
 */
function valuesOf(line, series) {
  return series.points.map((point) => (point.watched ? line.value(point) : undefined));
}

/**
 * Hatches the steps that were not watched, and more faintly those that were in part.
 * @param {Series} series
 * @param {string} id For the pattern; unique in the page.
 */
function hatching({ points, window: shown, step_seconds: step }, id) {
  const marks = points.flatMap((point, index) => {
    const start = Date.parse(point.time);
    const seconds = (Math.min(start + step * 1000, Date.parse(shown.end)) - Math.max(start, Date.parse(shown.start))) / 1000;
    if (point.watched && seconds - point.watched_seconds < 1) return [];
    const left = index ? xOf(index - 0.5, points.length) : PLOT.left;
    const right = index < points.length - 1 ? xOf(index + 0.5, points.length) : PLOT.right;
    const box = { x: left, y: PLOT.top, width: right - left, height: PLOT.bottom - PLOT.top };
    return [svg('rect', { class: point.watched ? 'unwatched partly' : 'unwatched', fill: `url(#${id})`, ...box })];
  });
  const tile = { id, patternUnits: 'userSpaceOnUse', width: 4, height: 4, patternTransform: 'rotate(45)' };
  return svg('g', {}, svg('pattern', tile, svg('rect', { width: 1, height: 4 })), ...marks);
}

/**
 * Breaks where there is no value; a lone value becomes a dot.
 * @param {(number | undefined)[]} values
 * @param {number} top
 */
function pathOf(values, top) {
  const steps = values.map((value, index) => {
    if (value === undefined) return '';
    const at = `${xOf(index, values.length).toFixed(1)} ${(PLOT.bottom - ((PLOT.bottom - PLOT.top) * value) / top).toFixed(1)}`;
    return values[index - 1] === undefined ? `M${at}h0.1` : `L${at}`;
  });
  return steps.join('');
}

/**
 * @param {Chart} chart
 * @param {Series} series
 * @param {number} top
 */
function axes(chart, series, top) {
  const levels = [0, 0.5, 1].flatMap((share) => {
    const y = PLOT.bottom - (PLOT.bottom - PLOT.top) * share;
    return [
      svg('line', { class: 'grid', x1: PLOT.left, x2: PLOT.right, y1: y, y2: y }),
      svg('text', { x: PLOT.left - 4, y: y + 3, 'text-anchor': 'end' }, share ? chart.format(top * share) : '0'),
    ];
  });
  const label = (/** @type {string} */ time) =>
    series.window.seconds >= DAY_SECONDS ? formatLocal(time).slice(5, 16).replace('T', ' ') : formatLocal(time).slice(11);
  return [
    ...levels,
    svg('text', { x: PLOT.left, y: PLOT.height - 3 }, label(series.window.start)),
    svg('text', { x: PLOT.right, y: PLOT.height - 3, 'text-anchor': 'end' }, label(series.window.end)),
  ];
}

/**
 * @param {Chart} chart
 * @param {Series} series
 * @param {number} cursor The index of the point to read out, or -1 for the peaks.
 */
function figure(chart, series, cursor) {
  const lines = chart.lines.filter((line) => !line.rare || valuesOf(line, series).some(Boolean));
  const values = lines.map((line) => valuesOf(line, series));
  const peaks = values.map((list) => list.reduce((peak, value) => (value === undefined ? peak : Math.max(peak ?? 0, value)), undefined));
  const top = axisTop(Math.max(...peaks.map((peak) => peak ?? 0)));
  const x = xOf(cursor, series.points.length);
  const readings = lines.map((line, index) => {
    const value = cursor < 0 ? peaks[index] : values[index][cursor];
    return element('span', { class: line.tone }, `${line.name} ${value === undefined ? '–' : chart.format(value)}`);
  });
  return element(
    'figure',
    { 'data-key': chart.title },
    element('figcaption', {}, chart.title),
    svg(
      'svg',
      { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: 'img', 'aria-label': `${chart.title} over the window` },
      hatching(series, `hatch-${ALL_CHARTS.indexOf(chart)}`),
      ...axes(chart, series, top),
      ...lines.map((line, index) => svg('path', { class: line.tone, d: pathOf(values[index], top) })),
      cursor >= 0 && svg('line', { class: 'cursor', x1: x, x2: x, y1: PLOT.top, y2: PLOT.bottom }),
    ),
    element('p', { class: 'readout' }, cursor < 0 && element('span', { class: 'muted' }, lines.length > 1 ? 'Peaks:' : 'Peak:'), ...readings),
  );
}

/**
 * @param {Series} series
 * @param {Point | undefined} point The one that is read out.
 */
function hintFor(series, point) {
  const hatched = unwatchedSeconds(series.window) ? ' Hatched time was not watched.' : '';
  if (!point) return `Peaks are of ${formatSpan(series.step_seconds)} steps.${hatched || ' Point, or use ← →, to read one.'}`;
  if (!point.watched) return `At ${formatTime(point.time)}: not watched`;
  const part = series.step_seconds - point.watched_seconds >= 1 ? `, of which ${formatSpan(point.watched_seconds)} watched` : '';
  return `At ${formatTime(point.time)}, over ${series.step_seconds} s${part}`;
}

/**
 * @param {Series} series
 * @param {number} cursor The index of the point to read out, or -1.
 * @param {string} [endpoint] The one that the series is of, if not the whole edge.
 */
export function charts(series, cursor, endpoint) {
  const point = series.points[cursor];
  const shown = endpoint ? ENDPOINT_CHARTS : CHARTS.filter(({ when }) => !when || series.points.some(when));
  return element(
    'div',
    { class: 'charts', 'data-key': 'charts', tabindex: 0, role: 'group', 'aria-label': endpoint ? `Charts of ${endpoint}` : 'Charts' },
    ...shown.map((chart) => figure(chart, series, point ? cursor : -1)),
    element('p', { class: 'muted hint' }, hintFor(series, point)),
  );
}

/**
 * The index of the point under the pointer, or -1.
 * @param {PointerEvent} event
 * @param {number} count
 */
export function pointUnder(event, count) {
  const box = event.target instanceof Element && event.target.closest('.charts svg')?.getBoundingClientRect();
  if (!box) return -1;
  const share = (((event.clientX - box.left) / box.width) * PLOT.width - PLOT.left) / (PLOT.right - PLOT.left);
  return Math.round(Math.min(1, Math.max(0, share)) * (count - 1));
}

// An edge's figures over the window, as four small charts that share one cursor.

import { element, svg } from '../app/dom.js';
import { formatBytes, formatDuration, formatLocal, formatRate, formatTime } from '../app/format.js';
import { failuresOf } from './parts.js';

/**
 * @typedef {import('../types.js').Point} Point
 * @typedef {import('../types.js').Series} Series
 * @typedef {{name: string, tone: string, value: (point: Point, seconds: number) => number | undefined}} Line
 * @typedef {{title: string, format: (value: number) => string, lines: Line[]}} Chart
 */

const PLOT = { width: 220, height: 84, left: 50, right: 216, top: 7, bottom: 68 };
const DAY_SECONDS = 86400;

/** @type {Chart[]} */
const CHARTS = [
  { title: 'Call rate', format: formatRate, lines: [{ name: '', tone: 'first', value: (point, seconds) => point.calls / seconds }] },
  { title: 'Errors', format: formatRate, lines: [{ name: '', tone: 'bad', value: (point, seconds) => failuresOf(point) / seconds }] },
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
      { name: 'request', tone: 'first', value: (point, seconds) => point.request_bytes / seconds },
      { name: 'response', tone: 'third', value: (point, seconds) => point.response_bytes / seconds },
    ],
  },
];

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
 * The last step may be cut short by the window's end.
 * @param {Line} line
 * @param {Series} series
 */
function valuesOf(line, series) {
  const end = Date.parse(series.window.end);
  return series.points.map((point) => line.value(point, Math.min(series.step_seconds, Math.max(1, (end - Date.parse(point.time)) / 1000))));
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
  const values = chart.lines.map((line) => valuesOf(line, series));
  const peaks = values.map((list) => list.reduce((peak, value) => (value === undefined ? peak : Math.max(peak ?? 0, value)), undefined));
  const top = axisTop(Math.max(...peaks.map((peak) => peak ?? 0)));
  const x = xOf(cursor, series.points.length);
  const readings = chart.lines.map((line, index) => {
    const value = cursor < 0 ? peaks[index] : values[index][cursor];
    return element('span', { class: line.tone }, `${line.name || (cursor < 0 ? 'peak' : '')} ${value === undefined ? '–' : chart.format(value)}`);
  });
  return element(
    'figure',
    {},
    element('figcaption', {}, chart.title),
    svg(
      'svg',
      { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: 'img', 'aria-label': `${chart.title} over the window` },
      ...axes(chart, series, top),
      ...chart.lines.map((line, index) => svg('path', { class: line.tone, d: pathOf(values[index], top) })),
      cursor >= 0 && svg('line', { class: 'cursor', x1: x, x2: x, y1: PLOT.top, y2: PLOT.bottom }),
    ),
    element('p', { class: 'readout' }, ...readings),
  );
}

/**
 * @param {Series} series
 * @param {number} cursor The index of the point to read out, or -1.
 */
export function charts(series, cursor) {
  const point = series.points[cursor];
  const hint = point ? `At ${formatTime(point.time)}, over ${series.step_seconds} s` : 'Peaks are shown. Point at a chart, or use ← →, to read one moment.';
  return element(
    'div',
    { class: 'charts', 'data-key': 'charts', tabindex: 0, role: 'group', 'aria-label': 'Charts' },
    ...CHARTS.map((chart) => figure(chart, series, point ? cursor : -1)),
    element('p', { class: 'muted hint' }, hint),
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

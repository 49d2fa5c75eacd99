import assert from 'node:assert/strict';
import { test } from 'node:test';

import { createSurvey, findSpans, mayShare } from '../../src/web/profile/baseline.js';
import { MAX_BOXES, layOutFlames } from '../../src/web/profile/boxes.js';
import { ROWS_AT_ONCE, listRows } from '../../src/web/profile/rows.js';
import { NO_PROFILE, asBase, downloadOf, latestSpan, toText } from '../../src/web/profile/sources.js';
import { buildTree, changeOf, childrenOf, findCall, processesOf, search } from '../../src/web/profile/tree.js';
import { formatChange } from '../../src/web/profile/words.js';

/** Each stack is ["a;b;c", count, more fields]. A name that ends in "_k" is the kernel's. */
function profileOf(...stacks) {
  const indexes = new Map();
  const indexOf = (name) => indexes.get(name) ?? indexes.set(name, indexes.size).get(name);
  return {
    stacks: stacks.map(([path, count, more]) =>
      ({ pid: 1, process: 'app', frames: path ? path.split(';').map(indexOf) : [], count, duration_ms: 10 * count, ...more })),
    frames: [...indexes.keys()].map((name) => ({ name: name.replace(/_k$/, ''), module: '', kernel: name.endsWith('_k') })),
  };
}

const treeOf = (profile, base = null, options = {}) => buildTree(profile, base, { by: 'count', pid: 0, ...options });
const at = (tree, path) => path.split(';').reduce((call, name) => childrenOf(tree, call).find(({ frame }) => frame.name === name), tree.root);
const namesUnder = (tree, call = tree.root) => childrenOf(tree, call).map(({ frame }) => frame.name);
const noChoices = () => ({ opened: new Map(), listed: new Map() });
const SHOP = profileOf(['main;render', 20], ['main;parse', 10], ['main;parse;parse;read', 60], ['main', 10]);

test('total is self and the totals of the children, and recursion counts at each level', () => {
  const tree = treeOf(SHOP);
  const figures = (path) => [at(tree, path).total, at(tree, path).self];
  assert.deepEqual(['main', 'main;parse', 'main;parse;parse', 'main;render'].map(figures), [[100, 10], [70, 10], [60, 0], [20, 20]]);
  assert.deepEqual(namesUnder(tree, at(tree, 'main')), ['parse', 'render']);
});

test('a stack with no frames counts for the root, and one with no weight is left out', () => {
  const tree = treeOf(profileOf(['', 3], ['idle', 0], ['main', 1]));
  assert.deepEqual([tree.root.total, tree.root.self, namesUnder(tree)], [4, 3, ['main']]);
});

test('a function of the kernel is not the one of the same name in the process', () => {
  const tree = treeOf(profileOf(['read', 2], ['read_k', 1]));
  assert.deepEqual(childrenOf(tree, tree.root).map(({ frame, total }) => [frame.kernel, total]), [[false, 2], [true, 1]]);
});

test('count and duration rank waits differently', () => {
  const waits = profileOf(['often', 100, { duration_ms: 5 }], ['long', 1, { duration_ms: 900 }]);
  assert.deepEqual(namesUnder(treeOf(waits)), ['often', 'long']);
  assert.deepEqual(namesUnder(treeOf(waits, null, { by: 'duration' })), ['long', 'often']);
});

test('several programs get a level each, and a pid keeps only its own stacks', () => {
  const mixed = profileOf(['main', 1], ['main', 2, { pid: 2 }], ['main', 4, { pid: 3, process: 'cron' }]);
  assert.deepEqual(namesUnder(treeOf(mixed)), ['cron', 'app']);
  const one = treeOf(mixed, null, { pid: 2 });
  assert.deepEqual([one.root.total, namesUnder(one)], [2, ['main']]);
  assert.deepEqual(processesOf(mixed, 'count').map(({ pid }) => pid), [3, 2, 1]);
  assert.equal(treeOf(mixed, mixed, { pid: 2 }).root.baseTotal, 2);
  assert.equal(treeOf(mixed, SHOP, { pid: 2 }).root.baseTotal, 100);
});

test('a comparison is of shares, across names of programs, and keeps what is gone', () => {
  const old = { process: 'app-v1', pid: 9 };
  const tree = treeOf(profileOf(['main;a', 30], ['main;new', 10]), profileOf(['main;gone', 200, old], ['main;a', 200, old]));
  assert.deepEqual(['main', 'main;a', 'main;new', 'main;gone'].map((path) => changeOf(tree, at(tree, path))), [0, 0.25, 0.25, -0.5]);
  assert.equal(changeOf(tree, at(tree, 'main'), 'self'), 0);
  const boxes = layOutFlames(tree, tree.root, 1000).slice(2).map(({ call, left, width }) => [call.frame.name, left, width]);
  assert.deepEqual(boxes, [['a', 0, 0.625], ['gone', 0.625, 0.25], ['new', 0.875, 0.125]]);
  assert.deepEqual([0.25, -0.5, -0.0001].map(formatChange), ['▲ +25.0', '▼ −50.0', '0.0']);
});

test('a search counts a stack once, ignores case and is no regex', () => {
  const tree = treeOf(SHOP);
  assert.deepEqual(['PARSE', 're', '.*', 'all', ''].map((text) => search(tree, text).total), [70, 80, 0, 0, 0]);
});

test('an id finds the same path in another profile, or else the root', () => {
  const { id } = at(treeOf(SHOP), 'main;parse;parse');
  const other = treeOf(profileOf(['parse;main;parse', 1], ['main;parse;parse', 5]));
  assert.equal(findCall(other, id), at(other, 'main;parse;parse'));
  assert.equal(findCall(other, NaN), other.root);
});

test('a zoomed call and its callers take the whole width', () => {
  const tree = treeOf(SHOP);
  const boxes = layOutFlames(tree, at(tree, 'main;parse'), 1000).map(({ call, width }) => [call.frame.name, Math.round(70 * width)]);
  assert.deepEqual(boxes, [['all', 70], ['main', 70], ['parse', 70], ['parse', 60], ['read', 60]]);
});

test('narrow calls share one box, and the boxes have a cap', () => {
  const wide = treeOf(profileOf(['big', 1000], ...Array.from({ length: 1000 }, (_, n) => [`f${n}`, 1])));
  const [, , rest, ...others] = layOutFlames(wide, wide.root, 1000);
  assert.deepEqual([rest.narrow.length, rest.left, rest.width.toFixed(6), others], [1000, 0.5, '0.500000', []]);
  const deep = treeOf(profileOf(...Array.from({ length: 100 }, (_, n) => [`f${n}${';x'.repeat(255)}`, n + 1])));
  assert.ok(layOutFlames(deep, deep.root, 2000).length <= MAX_BOXES);
});

test('the tree opens what is large or leads to a match, and lists the rest on request', () => {
  const tree = treeOf(profileOf(['big;inner', 1000], ...Array.from({ length: 60 }, (_, n) => [`f${n};leaf${n}`, 1])));
  const list = (text, choices) => listRows({ tree, zoomed: tree.root, matches: search(tree, text).frames }, choices);
  const rows = list('', noChoices());
  assert.deepEqual(rows.slice(0, 4).map(({ call, open }) => [call.frame.name, open]), [['all', true], ['big', true], ['inner', null], ['f0', false]]);
  assert.equal(rows.at(-1).more, 61 - ROWS_AT_ONCE);
  assert.equal(list('', { ...noChoices(), listed: new Map([[tree.root, 100]]) }).length, 63);
  assert.deepEqual(list('leaf59', noChoices()).map(({ call }) => call.frame.name), ['all', 'f59', 'leaf59']);
});

test('a version begins with its last hour, and only an SVG is asked for with its baseline', () => {
  const service = { versions: [
    { version: 'a', first: '2030-01-01T00:00:00.500Z', last: '2030-01-01T05:00:10.200Z' },
    { version: 'b', first: '2030-01-01T05:01:00.500Z', last: '2030-01-01T05:11:00.000Z' },
  ] };
  const [a, b] = ['a', 'b'].map((version) => latestSpan(service, version));
  assert.deepEqual([a.start, a.end, b.start], ['2030-01-01T04:00:11.000Z', '2030-01-01T05:00:11.000Z', '2030-01-01T05:01:00.000Z']);
  const place = { ...NO_PROFILE, service: 'a/b', ...b, ...asBase(a) };
  const query = { version: 'b', from: b.start, to: b.end, format: 'folded', by: 'count', pid: null };
  assert.deepEqual(downloadOf(place, 'folded', 'count'), { path: '/profiles/a%2Fb', query });
  assert.deepEqual(downloadOf(place, 'svg', 'count').query, { ...query, format: 'svg', base_version: 'a', base_from: a.start, base_to: a.end });
});

test('the default windows each have a recording, and share none', async () => {
  const EPOCH = Date.parse('2030-01-01T00:00:00Z');
  // As in the daemon, times are finer than the milliseconds that it gives.
  const every = (count, period, length, from = 0) => Array.from({ length: count }, (_, n) => [0, length].map((at) => EPOCH + from + 300.5 + n * period + at));
  const histories = [
    every(2, 60000, 10000), every(7, 1000, 1000), every(200, 60000, 60000), every(3, 60000, 0),
    [...every(9, 60000, 10000), ...every(9, 60000, 10000, 86400000)],
    [...every(1, 0, 600000), ...every(1, 0, 1000, 600000)],
    every(1, 0, 86400000),
  ];
  for (const recordings of histories) {
    const within = (from, to) => recordings.filter(([first, last]) => first < to && last > from);
    const list = (found) => ({ service: 'shop', versions: found.length ? [{ version: 'a', first: toText(found[0][0]), last: toText(found.at(-1)[1]) }] : [] });
    const survey = createSurvey({ get: async (_, { from, to }) => ({ services: [list(within(from, to))] }) }, 'shop', 'CPU');
    const spans = await findSpans(survey, latestSpan(list(recordings), ''), '');
    const [own, base] = spans.map(({ start, end }) => within(Date.parse(start), Date.parse(end)));
    assert.equal(own.at(-1), recordings.at(-1));
    assert.equal(base.at(-1), recordings[recordings.indexOf(own[0]) - 1]);
    assert.equal(base.length > 0, recordings.length > 1);
    assert.ok(!mayShare(...spans));
  }
});

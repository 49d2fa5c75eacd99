import assert from 'node:assert/strict';
import { test } from 'node:test';
import { foldRows } from '../../src/web/traces/fold.js';

const span = (id, parent, endpoint, status = 200) => ({ id, parent, endpoint, status, edge: 'e', certain: true, error: status >= 500 });
const SPANS = [span('r', null, 'root'), span('a1', 'r', 'item'), span('q1', 'a1', 'query'), span('b', 'r', 'pay'),
  span('a2', 'r', 'item'), span('q2', 'a2', 'query'), span('a3', 'r', 'item', 503)];
const shown = (chosen, ...opened) => foldRows(SPANS, chosen, new Set(opened)).map(({ spans, depth }) => `${depth}:${spans.map(({ id }) => id)}`).join(' ');

test('repeats fold with their children, and a failure stands apart', () => {
  assert.equal(shown('r'), '0:r 1:a1,a2 2:q1,q2 1:b 1:a3');
});

test('repeats open when asked, and on the way to the chosen span', () => {
  assert.equal(shown('r', 'a1x2'), '0:r 1:a1,a2 2:a1 3:q1 2:a2 3:q2 1:b 1:a3');
  assert.equal(shown('q2'), shown('r', 'a1x2'));
});

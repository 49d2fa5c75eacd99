// How the page marks, orders and sums up failing edges.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { compareTrouble, explainTrouble, failureMark, summarize } from '../../src/web/app/trouble.js';
import { edge } from './map_graphs.js';

const WATCHED = { seconds: 300, watched_seconds: 300 };

function troubled(counts, more = {}) {
  return edge('a', 'b', { trouble: Object.keys(counts), ...counts, ...more });
}

test('the mark names the commonest trouble', () => {
  assert.equal(failureMark(troubled({}, { resets: 9 })), '');
  assert.equal(failureMark(troubled({ errors: 2, abandoned: 5, waiting: 6 })), '! 7%');
  assert.equal(failureMark(troubled({ unanswered: 2 }, { calls: 0 })), '! 100%');
  assert.equal(failureMark(troubled({ errors: 1, refused_logins: 50 })), '! login');
  assert.equal(failureMark(troubled({ waiting: 5 }, { calls: 0 })), '! waiting');
  assert.equal(failureMark(troubled({ slow_connects: 5 })), '! slow conn');
  assert.equal(failureMark(troubled({ failed_connects: 5 })), '! conn');
});

test('a port scan does not bury a hung service', () => {
  const [healthy, scan, hung] = [{}, { failed_connects: 900 }, { waiting: 1 }].map((counts) => troubled(counts));
  assert.deepEqual([healthy, scan, hung].sort(compareTrouble), [hung, scan, healthy]);
});

test('plain errors need no explanation, and a refusal has its message', () => {
  assert.deepEqual(explainTrouble(troubled({ errors: 3, refused_logins: 1 }, { login_error: 'too many' })), ['1 refused login: too many']);
  assert.match(explainTrouble(troubled({ errors: 3 }, { aborted: 2 }))[0], /^2 aborted: the callee closed/);
});

test('the summary vouches only for what was seen', () => {
  assert.equal(summarize([troubled({})], WATCHED), '1 edge, none failing');
  assert.equal(summarize([troubled({}), troubled({ abandoned: 1 })], WATCHED), '2 edges, 1 failing');
  assert.equal(summarize([troubled({})], { seconds: 300, watched_seconds: 40 }), '1 edge, no failure in the 40 s watched');
  assert.equal(summarize([troubled({})], { seconds: 300, watched_seconds: 0 }), 'Not watched');
  assert.equal(summarize([], { seconds: 0, watched_seconds: 0 }), 'Not watched');
  assert.equal(summarize([troubled({}, { errors_may_be_missing: true })], WATCHED), '1 edge, errors may be missing');
});

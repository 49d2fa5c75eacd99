import assert from 'node:assert/strict';
import { test } from 'node:test';

import {
  explainRefusal, findCheckerFault, findClash, findFault, findStanding, isSame, listFilters, newChecker, newDraft, newTarget,
  splitUris, toDefinition, toDraft,
} from '../../src/web/policies/draft.js';
import { MEASUREMENTS, TARGETS, describeAbsence, describeChecker, describeFilterSlip, describeProcesses, describeSurprise, describeTrigger } from '../../src/web/policies/words.js';

const FIGURES = { threshold: 20, period: 30, count: 5 };
const SAVED = {
  service: ' a/b <i>.py',
  duration: '90s',
  silence: '1500ms',
  policy: [
    { type: 'NETWORK', checkers: [
      { type: 'HTTP_AVG_RESPONSE_TIME', ...FIGURES, uriList: ['/b', ' /a ', '/b'] },
      { type: 'HTTP_ERROR_RATE', ...FIGURES, uriRegex: '(?x) ^/pay\n' },
    ] },
    { type: 'ON_CPU', checkers: [{ type: 'SYSTEM_LOAD', ...FIGURES }] },
  ],
};
const STORED = { ...SAVED, applied: true, reason: null };
const LIST = 'Network task, average response time on “/b”, “ /a ”, “/b”';
const REGEX = 'Network task, HTTP error rate on URIs matching “(?x) ^/pay\n”';

test('an untouched policy comes back as it was, in its order and with its white space', () => {
  assert.deepEqual(toDefinition(toDraft(STORED)), SAVED);
});

test('editing a draft leaves the loaded policy alone', () => {
  const before = structuredClone(SAVED);
  toDraft(SAVED).targets[0].checkers[0].uris.push('/c');
  assert.deepEqual(SAVED, before);
});

test('an empty list or regex is no filter', () => {
  const policy = [{ type: 'NETWORK', checkers: [{ type: 'HTTP_ERROR_RATE', ...FIGURES, uriList: [], uriRegex: '' }] }];
  assert.deepEqual(toDefinition(toDraft({ ...SAVED, policy })).policy[0].checkers, [{ type: 'HTTP_ERROR_RATE', ...FIGURES }]);
});

test('a list has one URI on each line, and a comma is part of a URI', () => {
  assert.deepEqual(splitUris(' /a,b \r\n\n/c\n'), ['/a,b', '/c']);
});

test('spelling a figure differently is no change', () => {
  const draft = { ...toDraft(SAVED), duration: '90 s' };
  draft.targets[1].checkers[0].count = ' 05';
  assert.ok(isSame(draft, toDraft(SAVED)));
  draft.targets[1].checkers[0].count = '6';
  assert.ok(!isSame(draft, toDraft(SAVED)));
});

test('every new target and checker starts valid', () => {
  assert.equal(findFault({ ...newDraft(), service: '*', targets: Object.keys(TARGETS).map(newTarget) }), '');
  for (const type of Object.keys(MEASUREMENTS)) assert.equal(findCheckerFault(newChecker(type)), null);
});

test("a checker's fault names its field", () => {
  const field = (type, changes) => findCheckerFault({ ...newChecker(type), ...changes })?.field;
  for (const threshold of ['', '0', '-1', '1.5', '1e2', '0x10', 'ten', '9'.repeat(30)]) assert.equal(field('SYSTEM_LOAD', { threshold }), 'threshold');
  for (const type of ['PROCESS_CPU', 'HTTP_ERROR_RATE']) {
    assert.deepEqual(['1', '100', '101'].map((threshold) => field(type, { threshold })), [undefined, undefined, 'threshold']);
  }
  assert.equal(field('HTTP_AVG_RESPONSE_TIME', { threshold: '101' }), undefined);
  assert.deepEqual(['0', '3600', '3601'].map((period) => field('SYSTEM_LOAD', { period })), ['period', undefined, 'period']);
  assert.deepEqual(['0', '30', '31'].map((count) => field('SYSTEM_LOAD', { count })), ['count', undefined, 'count']);
  assert.equal(field('HTTP_ERROR_RATE', { filter: 'list' }), 'uris');
  assert.equal(field('HTTP_ERROR_RATE', { filter: 'regex' }), 'regex');
});

test("a draft's fault says where it is", () => {
  const fault = (changes) => findFault({ ...toDraft(SAVED), ...changes });
  assert.equal(fault({}), '');
  assert.match(fault({ service: '' }), /Name a service/);
  assert.match(fault({ service: '..' }), /needs a policy file/);
  assert.match(fault({ duration: '10' }), /duration a number and a unit/);
  assert.match(fault({ silence: '' }), /silence a number and a unit/);
  assert.match(fault({ targets: [] }), /Add a target/);
  assert.match(fault({ targets: [{ type: 'OFF_CPU', checkers: [] }] }), /^Off-CPU profile: add a checker/);
  assert.match(fault({ targets: [{ type: 'ON_CPU', checkers: [{ ...newChecker('SYSTEM_LOAD'), count: '99' }] }] }), /^On-CPU profile, system load: the count/);
});

test("refusals are put in the form's words", () => {
  assert.equal(explainRefusal("request:1: uriRegex: bad regex '('"), "URI regex: bad regex '('");
  assert.equal(explainRefusal(''), '');
});

test('a filter is lost unless its successor has the same in the same place', () => {
  const { targets } = toDraft(SAVED);
  assert.deepEqual(listFilters(targets), [LIST, REGEX]);
  assert.deepEqual(listFilters(targets, targets), []);
  const next = structuredClone(targets);
  next[0].checkers[0].uris.pop();
  assert.deepEqual(listFilters(targets, next), [LIST]);
  next[0].type = 'OFF_CPU';
  assert.deepEqual(listFilters(targets, next), [LIST, REGEX]);
});

test('saving clashes with a policy that the editor has not shown', () => {
  assert.equal(findClash(null, undefined), '');
  assert.equal(findClash(SAVED, { ...STORED, fired: 3 }), '');
  assert.match(findClash(null, STORED), /already has a policy/);
  assert.match(findClash({ ...SAVED, service: 'other' }, STORED), /already has a policy/);
  assert.match(findClash(SAVED, { ...STORED, silence: '1h' }), /changed elsewhere/);
});

test('only what the daemon has counts as applied', () => {
  const draft = toDraft(SAVED);
  const standing = (...given) => {
    const { label, note } = findStanding(...given);
    return `${label}. ${note}`;
  };
  assert.equal(standing(draft, SAVED, STORED), 'Applied. ');
  assert.equal(standing(draft, SAVED, { ...STORED, applied: false, reason: 'no process' }), 'Not applied. no process');
  assert.equal(standing({ ...draft, duration: '1m' }, SAVED, STORED), 'Unsaved changes. ');
  assert.equal(standing(draft, null, undefined), 'Not saved yet. ');
  assert.match(standing(draft, SAVED, { ...STORED, duration: '1m' }), /^Unsaved changes.*changed elsewhere/);
  assert.match(standing(draft, SAVED, undefined), /^Unsaved changes.*deleted elsewhere/);
  assert.match(standing({ ...draft, service: 'other' }, SAVED, undefined), /^Unsaved changes.*makes a copy/);
  assert.match(standing({ ...draft, duration: '1m' }, SAVED, { ...STORED, source: 'file' }), /^Unsaved changes.*--policy file/);
});

test('a checker reads as a sentence, in its unit', () => {
  const read = (type, changes) => describeChecker({ type, ...FIGURES, ...changes });
  assert.equal(read('PROCESS_CPU'), 'the CPU use reaches 20% of a core in at least 5 of the last 30 seconds');
  assert.equal(read('PROCESS_THREAD_COUNT', { count: 30 }), 'the thread count reaches 20 for 30 seconds in a row');
  assert.equal(read('SYSTEM_LOAD', { count: 1 }), 'the system load reaches 20 in any one second');
  assert.match(read('HTTP_ERROR_RATE', { uriRegex: '^/pay' }), /^the HTTP error rate on URIs matching “\^\/pay” reaches 20% in/);
  assert.match(read('HTTP_AVG_RESPONSE_TIME', { threshold: 1500, uriList: ['/a', '/b'] }), /time on “\/a”, “\/b” reaches 1,500 ms in/);
  assert.equal(describeTrigger({ monitor: 'HTTP_ERROR_RATE', value: 66.666 }), 'HTTP error rate was 66.7%');
});

test('what is accepted but does nothing is pointed out', () => {
  const surprise = (target, type, changes) => describeSurprise(target, { type, ...FIGURES, ...changes });
  assert.equal(surprise('NETWORK', 'HTTP_ERROR_RATE', { uriList: ['/a/{id}'] }), '');
  for (const uri of ['pay', '/pay?id=1']) assert.match(surprise('NETWORK', 'HTTP_ERROR_RATE', { uriList: ['/a', uri] }), /pay.*never matches/);
  assert.match(surprise('ON_CPU', 'SYSTEM_LOAD', { uriRegex: 'a' }), /no effect/);
  assert.doesNotMatch(describeChecker({ type: 'SYSTEM_LOAD', ...FIGURES, uriRegex: 'a' }), /URIs/);
  assert.match(surprise('NETWORK', 'SYSTEM_LOAD'), /only a map/);
  assert.equal(surprise('ON_CPU', 'SYSTEM_LOAD'), '');
});

test('stray spaces and commas in a filter are pointed out, and so is a service with no process', () => {
  for (const uriRegex of ['^/pay ', '\t^/pay', '/pay | /cart', '/pay\u00a0']) assert.match(describeFilterSlip({ uriRegex }), /has a space/);
  for (const uriRegex of ['^/[^ ]{1,3}$', '(?ix) ^/pay ']) assert.equal(describeFilterSlip({ uriRegex }), '');
  for (const uri of ['/pay ', ' /pay', 'GET /pay']) assert.match(describeFilterSlip({ uriList: [uri] }), /no spaces/);
  assert.match(describeFilterSlip({ uriList: ['/pay, /cart'] }), /one path/);
  assert.equal(describeAbsence({ processes: [{ pid: 1 }], reason: null }), '');
  assert.match(describeAbsence({ processes: [], reason: null }), /only requests/);
});

test('processes of one name are listed together', () => {
  const workers = [1, 2, 3, 4, 5, 6].map((pid) => ({ pid, name: 'nginx' }));
  assert.deepEqual(describeProcesses([...workers, { pid: 9, name: 'a.py' }]), ['nginx (pids 1, 2, 3, 4 and 2 more)', 'a.py (pid 9)']);
});

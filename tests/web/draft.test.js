import assert from 'node:assert/strict';
import { test } from 'node:test';

import { describeKept, describeSampling } from '../../src/web/tasks/describe.js';
import { toRequest } from '../../src/web/tasks/draft.js';
import { explainRefusal, findDoubts, findFault } from '../../src/web/tasks/faults.js';

const RULE = {
  pattern: '', when4xx: false, when5xx: false, minDuration: '',
  keepRequest: true, requestSize: '', keepResponse: true, responseSize: '',
};
const DRAFT = { type: 'NETWORK', name: '', process: '', start: null, duration: '', rules: [RULE], events: [], url: '' };
const NOW = new Date(2030, 0, 2, 3, 4, 5).getTime();
const fault = (changes) => findFault({ ...DRAFT, ...changes }, NOW)?.text ?? '';
const sent = (changes) => JSON.parse(JSON.stringify(toRequest({ ...DRAFT, ...changes })));

test('an unticked box is no condition, and an empty field is left out', () => {
  assert.deepEqual(sent({}), { type: 'NETWORK', samplings: [{ setting: { require_request: true, require_response: true } }] });
});

test('a profile needs a process and a duration, and has no rules', () => {
  const draft = { ...DRAFT, type: 'OFF_CPU', process: 'nginx', duration: '30s' };
  assert.deepEqual(sent(draft), { type: 'OFF_CPU', service: 'nginx', duration: '30s' });
  assert.equal(fault(draft), '');
  assert.match(fault({ ...draft, process: ' ' }), /Name the process/);
  assert.match(fault({ ...draft, duration: '' }), /a duration/);
});

test('Go takes one event and Java several, and a snapshot has no duration', () => {
  const go = { type: 'PPROF', process: '7', duration: '30s', events: ['HEAP'], url: ' http://[::1]:6060 ' };
  assert.deepEqual(sent(go), { type: 'PPROF', pid: 7, event: 'HEAP', url: 'http://[::1]:6060' });
  assert.equal(fault({ ...go, duration: '' }), '');
  const java = { ...go, type: 'ASYNC_PROFILER', events: ['CPU', 'LOCK'] };
  assert.deepEqual(sent(java), { type: 'ASYNC_PROFILER', pid: 7, events: ['CPU', 'LOCK'], duration: '30s' });
  assert.match(fault({ ...java, events: [] }), /at least one event/);
});

test('digits are a pid, and all else is a name', () => {
  assert.equal(sent({ process: ' 42 ' }).pid, 42);
  assert.equal(sent({ process: '42.py' }).service, '42.py');
});

test('a unit may stand apart, and zero is a value', () => {
  assert.equal(sent({ duration: ' 10 m' }).duration, '10m');
  assert.equal(sent({ rules: [{ ...RULE, minDuration: '0' }] }).samplings[0].min_duration, 0);
});

test('the start is read as local time', () => {
  assert.equal(Date.parse(sent({ start: '2030-01-02T03:04' }).start), new Date(2030, 0, 2, 3, 4).getTime());
});

test('faults name the rule or the field', () => {
  const paid = { ...RULE, pattern: '^/pay' };
  assert.equal(fault({ rules: [RULE, paid] }), '');
  assert.match(fault({ rules: [RULE, paid, RULE] }), /Rules 1 and 3 have no URI pattern/);
  assert.match(fault({ rules: [paid, paid] }), /Rules 1 and 2 have the same URI pattern/);
  assert.match(fault({ rules: [{ ...RULE, keepRequest: false, keepResponse: false }] }), /Rule 1 must keep/);
  assert.match(fault({ start: '' }), /date and a time/);
  assert.match(fault({ duration: '10' }), /unit/);
  assert.match(fault({ start: '2030-01-02T03:04' }), /has passed: .* 03:04\.$/);
  assert.equal(fault({ start: '2030-01-02T03:05' }), '');
});

test('only a service of a NETWORK task may be absent', () => {
  assert.equal(sent({ process: 'orders' }).allow_absent, true);
  assert.equal(sent({ process: '7' }).allow_absent, undefined);
});

test('a space at either end of a pattern is doubted, and kept', () => {
  const rules = ['GET /a', ' ^/b', '^/c\u00a0'].map((pattern) => ({ ...RULE, pattern }));
  assert.deepEqual(findDoubts({ ...DRAFT, rules }, false).map(({ rule }) => rule), [2, 3]);
  assert.equal(sent({ rules }).samplings[1].uri_pattern, ' ^/b');
});

test("refusals are put in the form's words", () => {
  assert.deepEqual(explainRefusal("request:1: uri_pattern: bad regex '(' (rule 3)"), { text: "Rule 3: URI pattern: bad regex '('", field: 'uri_pattern', rule: 3 });
  assert.deepEqual(explainRefusal('no such process: pid 7 is not running'), { text: 'No such process: pid 7 is not running', field: 'service' });
  assert.equal(explainRefusal('an ON_CPU task lasts at most 24h').field, 'duration');
});

test('a rule is described as the daemon reads it', () => {
  assert.equal(describeSampling({}, true), 'Any URI: every call');
  assert.equal(describeSampling({ when_5xx: false }, false), 'Other URIs: nothing');
  assert.equal(describeSampling({ uri_pattern: '^/a', when_5xx: true, min_duration: 0 }, true), '^/a: failed calls or at least 0 ms');
  assert.equal(describeSampling({ when_4xx: true, min_duration: '1.5s' }, true), 'Any URI: HTTP 4xx or at least 1.5s');
  assert.equal(describeSampling({ protocols: ['redis'] }, true), 'Any URI (redis): every call');
  assert.equal(describeKept({}), 'keeps the request and the response');
  assert.equal(describeKept({ setting: { require_request: false, max_response_size: 5 } }), 'keeps the response (up to 5 B)');
  assert.equal(describeKept({ setting: { metadata_only: true }, max_per_second: 2 }), 'keeps only metadata, at most 2 a second');
});

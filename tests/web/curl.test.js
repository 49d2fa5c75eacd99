import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';

import { indentJson } from '../../src/web/panels/body.js';
import { curlCommand } from '../../src/web/panels/curl.js';

const FAKE_CURL = 'curl() { printf "%s\\0" "$#" "$@"; case "$*" in *" --data-binary @-") cat;; esac; }';
const AWKWARD = ["it's", '$(echo x)', '`echo x`', '@file', '-o', '*[1-3]{a,b}', '!!', '%s\\n', '\x1b[2J\t', 'é\u202e', '"; echo x #'];

/** What a curl gets when a shell runs the command. */
function run(shell, { method = 'POST', uri = '/', headers = [['Host', 'shop']], body = '', encoding = 'utf-8' }, edge = { port: 81 }) {
  const command = curlCommand({ method, uri, target: { name: 'shop', pid: 1 }, request: { headers, body, encoding } }, edge);
  assert.doesNotMatch(command.replaceAll(' \\\n', ''), /[\p{Cc}\p{Bidi_Control}]/u);
  const output = execFileSync(shell, { input: `${FAKE_CURL}\n${command}\n` }).toString('latin1');
  const [count, ...rest] = output.split('\0');
  const words = rest.slice(0, count).map((word) => Buffer.from(word, 'latin1').toString());
  const after = (option) => words.filter((_, index) => words[index - 1] === option);
  return { words, after, body: Buffer.from(after('--data-raw')[0] ?? Buffer.from(rest.slice(count).join('\0'), 'latin1')) };
}

for (const shell of ['sh', 'bash']) {
  test(`${shell} hands curl each part as it was captured`, () => {
    for (const text of AWKWARD) {
      const got = run(shell, { method: text, headers: [['Content-Type', text]], body: text });
      assert.deepEqual([got.after('-X'), got.after('-H'), String(got.body)], [[text], [`Content-Type: ${text}`], text]);
    }
  });

  test(`${shell} hands curl any body byte for byte`, () => {
    const bytes = Buffer.from([45, ...Array(256).keys(), 0, 49, 10, 10]);
    assert.deepEqual(run(shell, { body: bytes.toString('base64'), encoding: 'base64' }).body, bytes);
    for (const body of ['-a\r\nb\n\n', 'x'.repeat(200000)]) assert.equal(String(run(shell, { body }).body), body);
  });
}

test('the URL is never an option, a glob or another scheme', () => {
  assert.deepEqual(run('sh', { method: 'GET', uri: "/a[1-9]/../'$b c#" }).words,
    ['--globoff', '--path-as-is', '-X', 'GET', "http://shop/a[1-9]/../'$b%20c%23"]);
  for (const uri of ['-K', 'file:///x', '@other/', '*']) {
    assert.deepEqual(run('sh', { uri }).words.slice(4), ['http://shop/', '--request-target', uri]);
  }
  assert.deepEqual(run('sh', { headers: [['Host', 'a@b/']] }).words.slice(4), ['http://localhost:81/', '-H', 'Host: a@b/']);
});

test("the scheme and the HTTP version are the sample's own", () => {
  const sample = { method: 'GET', uri: '/', target: { name: '192.0.2.7:443', pid: null }, request: null };
  assert.match(curlCommand({ ...sample, protocol: 'http2', tls: true }, undefined), /'https:\/\/192.0.2.7:443\/' .*--http2$/s);
  assert.match(curlCommand({ ...sample, protocol: 'http2', tls: false }, { tls: true }), /'http:.*--http2-prior-knowledge$/s);
});

test('a header never names a file, and stale framing is dropped', () => {
  const headers = [['@file', 'x'], ['Content-Length', '9'], ['Content-Encoding', 'gzip'], ['Empty', ''], ['Two', 'a\r\nb']];
  assert.deepEqual(run('sh', { headers }).after('-H'), ['Empty;', 'Two: a  b']);
});

test('indenting changes only the white space of JSON', () => {
  assert.equal(indentJson('{"a":[1e400,-0.0,{}],"a":"\\u0041, \\"{"}', false),
    '{\n  "a": [\n    1e400,\n    -0.0,\n    {}\n  ],\n  "a": "\\u0041, \\"{"\n}');
  assert.equal(indentJson('{"a":"cut he', true), '{\n  "a": "cut he');
  for (const text of ['[INFO] up', '[1 2]', '{"a":1}\n{"a":2}', '{"a":1', 'plain']) assert.equal(indentJson(text, false), text);
});

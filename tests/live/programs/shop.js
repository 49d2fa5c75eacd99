// Each mode keeps Node.js busy in a way whose stacks are known.
const { pbkdf2Sync } = require('node:crypto');
const { Worker, isMainThread } = require('node:worker_threads');

function spin(turns) { // spins
  let sum = 0;
  for (let turn = 0; turn < turns; turn++) sum = (sum * 31 + turn) % 1000003;
  return sum;
}

function heavy() { return spin(30000) + 1; } // is heavy
function light() { return spin(10000) + 2; }
const 価格 = { 𠮷: () => spin(20000) + 3 };

class Cart {
  total() { return heavy() + light(); }
}

function compare(one, other) { return spin(3000) && one - other; }
function hash() { return pbkdf2Sync('word', 'salt', 100, 16, 'sha256'); }
function match() { return /(a|b)*c/.test('ab'.repeat(150)); }

function handle() {
  return [new Cart().total(), [3, 1, 2, 5].sort(compare), hash(), match(), 価格.𠮷()];
}

// The closures die young, and others come to lie where they were.
function churn() {
  const works = function works() { return spin(300) + new Array(300).length; };
  const idles = function idles() { return 0; };
  return [works, idles][Math.random() < 2 ? 0 : 1]();
}

const kept = globalThis.kept = [];
function remember() { kept.push(new Array(25000).fill(1.5)); }
function doze() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }
function descend(depth) { return depth ? descend(depth - 1) + 1 : spin(1e6); }

function repeat(work) {
  setImmediate(repeat, work);
  for (let turn = 0; turn < 20; turn++) work();
}

const modes = {
  mixed() { new Worker(__filename); repeat(handle); },
  churn() { repeat(churn); },
  deep() { repeat(() => descend(400)); },
  leak() { process.stdin.once('data', () => { while (kept.length < 600) remember(); console.log('done'); }); },
};

if (isMainThread) {
  modes[process.argv[2]]();
  setTimeout(console.log, 500, 'ready');
} else {
  doze();
}

// The call tree of a profile, or of two that are compared. A node's children are worked out when they are first asked for,
// so the cost follows what is shown.

import { weightOf } from './kinds.js';

/**
 * @typedef {import('../types.js').Profile} Profile
 * @typedef {import('./kinds.js').Weight} Weight
 * @typedef {import('../types.js').Frame & {hash: number}} Frame
 * @typedef {{frames: Frame[], places: number[], weight: number, inBase: boolean, deepestMatch: number}} Stack
 *   Its first frame is the root's. `places` are those of its last frames in its profile, which has their lines.
 */

/**
 * @typedef {object} Call A function, as reached by one path.
 * @property {number} id A hash of the path, so the same in every profile.
 * @property {Frame} frame
 * @property {Call | null} parent
 * @property {number} depth
 * @property {number} total
 * @property {number} self
 * @property {number} baseTotal
 * @property {number} baseSelf
 * @property {Stack[]} stacks Those that pass through it.
 * @property {Call[] | null} children Use `childrenOf`.
 */

/** @typedef {{root: Call, frames: Frame[], compared: boolean, sources: Profile['frames']}} Tree */

/**
 * One step of FNV-1a.
 * @param {number} hash
 * @param {number} value
 */
function mix(hash, value) {
  return Math.imul(hash ^ value, 16777619) >>> 0;
}

/** Functions are told apart by name and not by file, whose name may change with its version. */
function createFrameTable() {
  /** @type {Map<string, Frame>} */
  const known = new Map();
  /** @param {import('../types.js').Frame} frame */
  function intern(frame) {
    const key = `${frame.kernel ? 'k' : 'u'}${frame.name}`;
    let found = known.get(key);
    if (!found) {
      let hash = 2166136261;
      for (let at = 0; at < key.length; at++) hash = mix(hash, key.charCodeAt(at));
      known.set(key, (found = { ...frame, hash }));
    }
    return found;
  }
  return { intern, all: () => [...known.values()] };
}

/**
 * @param {Frame} frame
 * @param {Call | null} parent
 * @returns {Call}
 */
function createCall(frame, parent) {
  const [id, depth] = [mix(parent?.id ?? 0, frame.hash), parent ? parent.depth + 1 : 0];
  return { id, frame, parent, depth, total: 0, self: 0, baseTotal: 0, baseSelf: 0, stacks: [], children: null };
}

/**
 * @param {Call} call
 * @param {Stack} stack
 */
function addStack(call, stack) {
  const endsHere = stack.frames.length === call.depth + 1;
  call.stacks.push(stack);
  call[stack.inBase ? 'baseTotal' : 'total'] += stack.weight;
  if (endsHere) call[stack.inBase ? 'baseSelf' : 'self'] += stack.weight;
}

/**
 * @param {Profile} profile
 * @param {number} pid
 */
export function hasProcess(profile, pid) {
  return profile.stacks.some((stack) => stack.pid === pid);
}

/**
 * @param {Profile} profile
 * @param {Profile | null} base
 * @param {{by: Weight, pid: number}} options A pid of 0 is all. A base in which that pid did not run is kept whole.
 * @returns {Tree}
 */
export function buildTree(profile, base, { by, pid }) {
  const { intern, all } = createFrameTable();
  const root = createCall(intern({ name: 'all', module: '', kernel: false }), null);
  const sides = (base ? [profile, base] : [profile]).map((side, index) => {
    const whole = !pid || (index > 0 && !hasProcess(side, pid));
    return { frames: side.frames.map(intern), stacks: whole ? side.stacks : side.stacks.filter((stack) => stack.pid === pid) };
  });
  // With one program on each side there is no level for it, so that a renamed one still compares.
  const named = sides.some(({ stacks }) => stacks.some((stack) => stack.process !== stacks[0].process));
  sides.forEach((side, index) => {
    for (const stack of side.stacks) {
      const weight = weightOf(stack, by);
      const frames = named ? [root.frame, intern({ name: stack.process, module: '', kernel: false })] : [root.frame];
      for (const frame of stack.frames) frames.push(side.frames[frame]);
      if (weight > 0) addStack(root, { frames, places: stack.frames, weight, inBase: index > 0, deepestMatch: -1 });
    }
  });
  return { root, frames: all(), compared: Boolean(base), sources: profile.frames };
}

/**
 * The call's frame in the profile, with the file and line that have most of its weight.
 * @param {Tree} tree
 * @param {Call} call
 * @returns {import('../types.js').Frame}
 */
export function sourceOf({ sources }, call) {
  /** @type {Map<number, number>} */
  const weights = new Map();
  let heaviest = -1;
  for (const { frames, places, weight, inBase } of call.stacks) {
    const place = places[call.depth - (frames.length - places.length)];
    if (inBase || place === undefined) continue;
    weights.set(place, (weights.get(place) ?? 0) + weight);
    if ((weights.get(place) ?? 0) > (weights.get(heaviest) ?? 0)) heaviest = place;
  }
  return sources[heaviest] ?? call.frame;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function share(part, whole) {
  return whole ? part / whole : 0;
}

/**
 * A call's width: the sum of its shares on both sides of a comparison, so that a call that is gone still shows.
 * @param {Tree} tree
 * @param {Call} call
 */
export function sizeOf({ root }, call) {
  return share(call.total, root.total) + share(call.baseTotal, root.baseTotal);
}

/**
 * How its share has changed, from -1 to 1. Shares let windows of different lengths compare.
 * @param {Tree} tree
 * @param {Call} call
 * @param {'total' | 'self'} figure
 */
export function changeOf({ root }, call, figure = 'total') {
  return share(call[figure], root.total) - share(figure === 'total' ? call.baseTotal : call.baseSelf, root.baseTotal);
}

/**
 * The largest first.
 * @param {Tree} tree
 * @param {Call} call
 */
export function childrenOf(tree, call) {
  if (call.children) return call.children;
  /** @type {Map<Frame, Call>} */
  const children = new Map();
  for (const stack of call.stacks) {
    const frame = stack.frames[call.depth + 1];
    if (!frame) continue;
    let child = children.get(frame);
    if (!child) children.set(frame, (child = createCall(frame, call)));
    addStack(child, stack);
  }
  call.children = [...children.values()].sort((a, b) => sizeOf(tree, b) - sizeOf(tree, a) || (a.frame.name < b.frame.name ? -1 : 1));
  return call.children;
}

/**
 * From the root to the call itself.
 * @param {Call} call
 * @returns {Call[]}
 */
export function pathTo(call) {
  return call.parent ? [...pathTo(call.parent), call] : [call];
}

/**
 * The root if there is none with that id.
 * @param {Tree} tree
 * @param {number} id
 */
export function findCall(tree, id) {
  for (const { frames } of tree.root.stacks) {
    let hash = 0;
    const depth = frames.findIndex((frame) => (hash = mix(hash, frame.hash)) === id);
    if (depth < 0) continue;
    return frames.slice(1, depth + 1).reduce((call, frame) => childrenOf(tree, call).find((child) => child.frame === frame) ?? call, tree.root);
  }
  return tree.root;
}

/**
 * Finds the functions whose names hold `text` in either case, and prepares `leadsToMatch`. A stack counts once however often it matches.
 * @param {Tree} tree
 * @param {string} text
 */
export function search(tree, text) {
  const wanted = text.toLowerCase();
  const frames = new Set(wanted ? tree.frames.filter((frame) => frame !== tree.root.frame && frame.name.toLowerCase().includes(wanted)) : []);
  const found = { frames, stacks: 0, total: 0, baseTotal: 0 };
  for (const stack of tree.root.stacks) {
    let depth = frames.size ? stack.frames.length - 1 : -1;
    while (depth >= 0 && !frames.has(stack.frames[depth])) depth--;
    stack.deepestMatch = depth;
    if (depth < 0) continue;
    found.stacks++;
    found[stack.inBase ? 'baseTotal' : 'total'] += stack.weight;
  }
  return found;
}

/**
 * The stacks that the last search found, and that do not pass through this call.
 * @param {Tree} tree
 * @param {Call} call
 */
export function matchesOutside({ root }, call) {
  const inside = new Set(call.stacks);
  return root.stacks.filter((stack) => stack.deepestMatch >= 0 && !inside.has(stack));
}

/**
 * The closest zoom that shows every match of the last search.
 * @param {Tree} tree
 * @param {Set<Frame>} matches
 */
export function callAboveMatches(tree, matches) {
  for (let call = tree.root; ; ) {
    const leading = childrenOf(tree, call).filter(leadsToMatch);
    if (leading.length !== 1 || matches.has(leading[0].frame)) return call;
    [call] = leading;
  }
}

/**
 * Whether the last search found this call or one below it.
 * @param {Call} call
 */
export function leadsToMatch(call) {
  return call.stacks.some((stack) => stack.deepestMatch >= call.depth);
}

/**
 * The largest first.
 * @param {Profile} profile
 * @param {Weight} by
 */
export function processesOf(profile, by) {
  /** @type {Map<number, {pid: number, name: string, weight: number}>} */
  const processes = new Map();
  for (const stack of profile.stacks) {
    const { pid, process } = stack;
    const known = processes.get(pid) ?? { pid, name: process, weight: 0 };
    known.weight += weightOf(stack, by);
    processes.set(pid, known);
  }
  return [...processes.values()].sort((a, b) => b.weight - a.weight);
}

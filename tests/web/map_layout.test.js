import assert from 'node:assert/strict';
import { test } from 'node:test';

import { PITCH, cellAt, cellKey, cellsWithin, centreOf, clearance } from '../../src/web/map/grid.js';
import { nearestToward } from '../../src/web/map/keys.js';
import { widthForRate, wrapName } from '../../src/web/map/labels.js';
import { REMEMBERED, createLayout } from '../../src/web/map/layout.js';
import { arrowPaths, routeEdges } from '../../src/web/map/routes.js';
import { edge, estate, node } from './map_graphs.js';

const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const steps = (cells, a, b) => distance(centreOf(cells.get(a)), centreOf(cells.get(b))) / PITCH;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const without = (graph, gone) => ({ nodes: graph.nodes.filter((each, index) => !gone(index)), edges: graph.edges });

function assertOneCellEach(graph, cells) {
  assert.equal(new Set(graph.nodes.map(({ id }) => cellKey(cells.get(id)))).size, graph.nodes.length);
}

for (const [count, longestMean] of [[5, 1.2], [40, 1.6], [300, 2.4]]) {
  const graph = estate(count);
  const cells = createLayout().place(graph);

  test(`${count} nodes: none shares a cell`, () => assertOneCellEach(graph, cells));

  test(`${count} nodes: the order of the input does not matter`, () => {
    assert.deepEqual(createLayout().place({ nodes: [...graph.nodes].reverse(), edges: [...graph.edges].reverse() }), cells);
  });

  test(`${count} nodes: callers lie near their callees`, () => {
    const length = mean(graph.edges.map(({ source, target }) => steps(cells, source, target)));
    assert.ok(length < longestMean, `an edge is ${length} cells long on average`);
  });

  test(`${count} nodes: no address lies among the processes`, () => {
    const centres = (kind) => graph.nodes.filter((each) => each.kind === kind).map(({ id }) => centreOf(cells.get(id)));
    const processes = centres('process');
    for (const address of centres('address')) {
      const beyond = (angle) => processes.every(({ x, y }) => (address.x - x) * Math.cos(angle) + (address.y - y) * Math.sin(angle) > 1);
      assert.ok(Array.from({ length: 72 }, (_, step) => (step * Math.PI) / 36).some(beyond));
    }
  });

  test(`${count} nodes: each can be reached with the arrow keys`, () => {
    const shapes = [...cells.values()].map((cell) => ({ at: centreOf(cell) }));
    const reached = new Set([shapes[0]]);
    for (const { at } of reached) {
      for (const [x, y] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) reached.add(nearestToward(shapes, at, { x, y }) ?? shapes[0]);
    }
    assert.equal(reached.size, count);
  });

  test(`${count} nodes: no edge's handle is on a hexagon`, () => {
    for (const { handle } of routeEdges(graph.edges, cells).values()) {
      assert.ok([...cells.values()].every((cell) => clearance(handle, centreOf(cell)) > 0));
    }
  });
}

test('cells stay as nodes come and go', () => {
  const whole = estate(60);
  const layout = createLayout();
  let before = new Map();
  for (let round = 0; round < 12; round++) {
    const graph = without(whole, (index) => (index + round) % 5 === 0 || index > 10 + round * 5);
    const cells = layout.place(graph);
    assertOneCellEach(graph, cells);
    for (const [id, cell] of cells) assert.deepEqual(cell, before.get(id) ?? cell, id);
    before = cells;
  }
});

test('a node that returns has its old cell', () => {
  const graph = estate(40);
  const layout = createLayout();
  const first = layout.place(graph);
  assert.equal(layout.place({ nodes: [], edges: [] }).size, 0);
  layout.place(without(graph, (index) => index % 2));
  assert.deepEqual(layout.place(graph), first);
});

test('only so many departed nodes are remembered', () => {
  const nodes = Array.from({ length: REMEMBERED + 50 }, (_, index) => node(`job-${1000 + index}`));
  const layout = createLayout();
  const first = layout.place({ nodes, edges: [] });
  layout.place({ nodes: [], edges: [] });
  const cells = layout.place({ nodes: nodes.slice(49), edges: [] });
  assert.notDeepEqual(cells.get(nodes[49].id), first.get(nodes[49].id));
  assert.deepEqual(cells.get(nodes[50].id), first.get(nodes[50].id));
});

test('a newcomer settles beside its callee', () => {
  const graph = estate(5);
  const layout = createLayout();
  layout.place(graph);
  const cells = layout.place({ nodes: [...graph.nodes, node('new')], edges: [...graph.edges, edge('new', 'orders-db')] });
  assert.ok(steps(cells, 'new', 'orders-db') < 1.01);
});

test('a crowd of addresses finds room, with or without a process', () => {
  const callers = Array.from({ length: 300 }, (_, index) => node(`caller-${index}`, 'address'));
  for (const kind of ['process', 'address']) {
    const graph = { nodes: [node('hub', kind), ...callers], edges: callers.map(({ id }) => edge(id, 'hub')) };
    assertOneCellEach(graph, createLayout().place(graph));
  }
});

test('opposite, parallel and self edges stay apart', () => {
  const edges = [['a', 'b'], ['b', 'a'], ['a', 'a']].flatMap(([from, to]) => [1, 2, 3].map((port) => edge(from, to, { port })));
  const cells = createLayout().place({ nodes: [node('a'), node('b')], edges });
  const routes = routeEdges(edges, cells);
  for (const { id, source, target } of edges) {
    const { points, handle } = routes.get(id);
    assert.ok(Math.abs(clearance(points[0], centreOf(cells.get(source)))) < 6, `${id} leaves its caller`);
    assert.ok(Math.abs(clearance(points.at(-1), centreOf(cells.get(target)))) < 6, `${id} meets its callee`);
    assert.doesNotMatch(Object.values(arrowPaths(routes.get(id), 9)).join(), /NaN/);
    for (const other of edges) assert.ok(other.id === id || distance(handle, routes.get(other.id).handle) >= 20, `${id} and ${other.id}`);
  }
});

test('an edge bends around a hexagon in its way', () => {
  const cells = new Map(['a', 'b', 'c'].map((id, q) => [id, { q, r: 0 }]));
  const [{ points }] = routeEdges([edge('a', 'c')], cells).values();
  assert.ok(points.every((point) => clearance(point, centreOf(cells.get('b'))) > 0));
});

test('a point belongs to the nearest cell', () => {
  for (let step = 0; step < 200; step++) {
    const point = { x: ((step * 37) % 500) - 250, y: ((step * 91) % 500) - 250 };
    const nearest = Math.min(...cellsWithin(4).map((cell) => distance(point, centreOf(cell))));
    assert.equal(distance(point, centreOf(cellAt(point))), nearest);
  }
});

test('wrapping loses nothing of a name', () => {
  for (const name of ['', 'nginx', '<img src=x onerror=alert(1)>', '[2001:db8:85a3::8a2e:370:7334]:5432', '支付服务'.repeat(20), '😀'.repeat(400)]) {
    const { lines, rest } = wrapName(name);
    assert.equal(lines.join('') + rest, name);
    assert.ok(lines.length <= 4 && lines.every((line) => line.length <= 24 && !/\p{Surrogate}/u.test(line)), name);
  }
  assert.deepEqual(wrapName('checkout-worker').lines, ['checkout-', 'worker']);
});

test('width grows with rate', () => {
  const widths = [0, 1, 10, 100, 10000].map(widthForRate);
  assert.ok(widths.every((width, index) => width > (widths[index - 1] ?? 0)));
});

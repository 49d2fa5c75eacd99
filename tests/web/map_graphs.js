// Made-up topologies for the honeycomb's tests.

const AREAS = ['orders', 'stock', 'payments', 'search', 'users', 'billing', 'cart', 'mail', 'media', 'auth'];
const PARTS = ['api', 'worker', 'db', 'cache', 'indexer', 'sync', 'cron', 'queue'];

export function node(id, kind = 'process') {
  return { id, kind, name: id, service: id };
}

export function edge(source, target, more = {}) {
  return {
    id: `${source}>${target}:${more.port ?? 80}`, source, target, transport: 'tcp', port: 80, protocol: 'http1', tls: false,
    connections: 1, open_connections: 1, failed_connects: 0, retransmits: 0, rtt_ms: null, calls: 100, calls_per_second: 10,
    trouble: more.errors ? ['errors'] : [], errors: 0, unanswered: 0, status: {}, latency_ms: null, request_bytes: 1, response_bytes: 1, endpoints: [], ...more,
  };
}

/** Teams of eight services that mostly call among themselves; every seventh node is an address. */
export function estate(count) {
  let seed = count;
  const below = (limit) => (seed = (seed * 16807) % 2147483647) % limit;
  const addresses = Math.ceil(count / 7);
  const names = Array.from({ length: count - addresses }, (_, index) =>
    `${AREAS[(index >> 3) % AREAS.length]}-${PARTS[index % 8]}${index >= 80 ? Math.floor(index / 80) : ''}`);
  const nodes = names.map((name) => node(name));
  const edges = new Map();
  const call = (source, target) => {
    const made = edge(source, target, { calls_per_second: 10 ** (below(35) / 10 - 0.5), errors: edges.size % 41 === 2 ? 1 + below(30) : 0 });
    edges.set(made.id, made);
  };
  for (let index = 1; index < names.length; index++) {
    const part = index % 8;
    call(names[part ? index - 1 - below(part) : 8 * below(index / 8)], names[index]);
    if (part > 2 && below(2)) call(names[index - 1 - below(part)], names[index]);
  }
  for (let index = 0; index < addresses; index++) {
    const name = index % 3 ? `192.0.2.${index}:443` : `198.51.100.${index + 1}`;
    nodes.push(node(name, 'address'));
    if (index % 3) call(names[below(names.length)], name);
    else call(name, names[below(names.length)]);
  }
  return { nodes, edges: [...edges.values()] };
}

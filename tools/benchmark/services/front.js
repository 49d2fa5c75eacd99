// front.js POOL: a pool of 0 opens a connection for each call.
import http from 'node:http';
import process from 'node:process';

const pool = Number(process.argv[2]);
const agent = new http.Agent({ keepAlive: pool > 0, maxSockets: pool || Infinity });
/** @param {string} path */
const get = (path) => new Promise((done) => { http.get({ host: '127.0.0.1', port: 9000, path, agent }, (answer) => answer.resume().on('end', done)); });

setInterval(() => get('/timer/0'), 50);
http.createServer(async (request, reply) => {
  const key = (Number(request.url?.slice('/in/'.length)) * 7919) % 100003;
  await get(`/a/${key}`);
  await Promise.all([get(`/b/${key}`), get(`/c/${key}`)]);
  reply.end('ok');
}).listen(8080, '127.0.0.1');

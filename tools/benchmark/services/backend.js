// Answers anything on port 9000, after 2 to 20 ms.
import http from 'node:http';

http.createServer((request, reply) => setTimeout(() => reply.end('done'), 2 + 18 * Math.random())).listen(9000, '127.0.0.1');

// tls_peer.js server|client PORT...: tls_peer.py's asyncio roles, in Node.js.
const fs = require("fs");
const https = require("https");
const readline = require("readline");

const ports = process.argv.slice(3).map(Number);

/** Listens on every port. */
async function serve() {
  const options = { key: fs.readFileSync("key.pem"), cert: fs.readFileSync("cert.pem") };
  for (const port of ports) {
    const server = https.createServer(options, async (request, response) => {
      const body = Buffer.concat(await request.toArray());
      response.statusCode = port % 1000;
      response.end(body.length ? body : `secret of ${port}`);
    });
    server.keepAliveTimeout = 0;
    await new Promise((resolve) => server.listen(port, "127.0.0.1", resolve));
  }
  console.log("listening");
}

/** Obeys each line of standard input. */
async function call() {
  const kept = new https.Agent({ keepAlive: true });
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [times, size, anew] = line.split(" ");
    await Promise.all([...ports, ...ports, ...ports, ...ports].map(async (port) => {
      const options = { host: "127.0.0.1", port, method: "POST", path: `/port-${port}`, rejectUnauthorized: false };
      for (let count = 0; count < Number(times); count++) {
        await new Promise((resolve) => {
          https.request({ ...options, agent: anew ? false : kept }, (response) => response.resume().on("end", resolve))
            .end("x".repeat(Number(size)));
        });
      }
    }));
    console.log("done");
  }
}

(process.argv[2] === "server" ? serve : call)();

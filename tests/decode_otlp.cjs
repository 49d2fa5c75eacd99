// Prints an OTLP export on standard input as JSON, decoded and checked by OpenTelemetry's own definitions.
const { readFileSync } = require('node:fs');
const { opentelemetry } = require('../tools/javascript/node_modules/@opentelemetry/otlp-transformer/build/src/generated/root.js');

const { ExportTraceServiceRequest: Request } = opentelemetry.proto.collector.trace.v1;
const request = Request.decode(readFileSync(0));
const fault = Request.verify(request);
if (fault) throw new Error(fault);
console.log(JSON.stringify(Request.toObject(request, { longs: String, bytes: String, enums: String })));

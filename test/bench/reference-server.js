// What Berth is measured against: a bare node:https server that parses a review and allows it.
// Arguments: a certificate, a key, and optionally a constant JSON Patch to answer with.
import { Buffer } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';

const [cert, key, patch] = process.argv.slice(2);
const change = patch && { patchType: 'JSONPatch', patch: Buffer.from(patch).toString('base64') };

const server = createServer(
  { cert: readFileSync(cert), key: readFileSync(key), keepAliveTimeout: 120_000 },
  (request, response) => {
    const chunks = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const { apiVersion, kind, request: review } = JSON.parse(Buffer.concat(chunks).toString());
      response.setHeader('content-type', 'application/json');
      response.end(
        JSON.stringify({
          apiVersion,
          kind,
          response: { uid: review.uid, allowed: true, ...change },
        }),
      );
    });
  },
);
server.listen(0, '127.0.0.1', () => console.log(server.address().port));

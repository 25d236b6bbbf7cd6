// Proxies that connect to nothing themselves. Each calls `tunnel(description, socket)` for a client that has asked for one.
import http from 'node:http';
import https from 'node:https';
import { createServer } from 'node:net';

/** With a `{cert, key}`, an HTTPS proxy. */
export const connectProxy = (tunnel, pair) =>
  (pair ? https.createServer(pair) : http.createServer()).on('connect', ({ url }, client) => {
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    tunnel(`connect ${url}`, client);
  });

const DOMAIN_NAME = 3;

export const socksProxy = (tunnel) =>
  createServer((client) =>
    client.once('data', () => {
      client.write(Buffer.from([5, 0]));
      client.once('data', (request) => {
        client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        const host =
          request[3] === DOMAIN_NAME
            ? request.subarray(5, -2)
            : request.subarray(4, -2).toString('hex');
        tunnel(`socks ${host}`, client);
      });
    }),
  );

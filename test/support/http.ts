import http from 'node:http';
import https from 'node:https';

/** One request. Resolves with `{status, headers, text, certificate}` for any status. */
export function send(url, { body, timeoutMs = 60_000, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
    const settings = {
      agent: false,
      timeout: timeoutMs,
      ...options,
      headers: { ...length, ...options.headers },
    };
    const request = (url.startsWith('https') ? https : http).request(url, settings, (response) => {
      const chunks = [];
      const { statusCode: status, headers, headersDistinct, socket } = response;
      const certificate = socket.getPeerX509Certificate?.();
      response.on('data', (chunk) => chunks.push(chunk)).on('error', reject);
      response.on('end', () =>
        resolve({
          status,
          headers,
          headersDistinct,
          certificate,
          text: Buffer.concat(chunks).toString(),
        }),
      );
    });
    request.on('timeout', () => request.destroy(new Error(`no answer from ${url}`)));
    request.on('error', reject).end(body);
  });
}

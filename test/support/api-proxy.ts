import { readFileSync } from 'node:fs';
import https from 'node:https';

/** Sits between Berth and a real API server, to record requests and to inject faults. */
export class ApiProxy {
  /** `{method, url}` for each request so far. */
  requests = [];
  /** `(request, response) => boolean`. Returning true means that it has dealt with the request, or left it hanging. */
  intercept = () => false;
  #watches = new Set();
  #isHeld = () => false;

  /** It has the API server's own certificate, unless it is given a `{cert, key}`. */
  static async start(plane, pair) {
    const proxy = new ApiProxy();
    const agent = new https.Agent({ keepAlive: true, ca: plane.ca });
    const tls = pair ?? {
      cert: plane.ca,
      key: readFileSync(plane.certFile.replace(/crt$/, 'key')),
    };
    const server = https.createServer(
      { ...tls, keepAliveTimeout: 120_000 },
      (request, response) => {
        proxy.requests.push({ method: request.method, url: request.url });
        if (!proxy.intercept(request, response)) proxy.forward(request, response);
      },
    );
    // Also for a request that `intercept` has held back.
    proxy.forward = (request, response) => proxy.#forward(plane.server, agent, request, response);
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    proxy.server = `https://127.0.0.1:${server.address().port}`;
    proxy.useCertificate = (next) => {
      server.setSecureContext(next);
      server.closeAllConnections();
    };
    plane.defer(() => {
      server.close();
      server.closeAllConnections();
      agent.destroy();
    });
    return proxy;
  }

  #forward(server, agent, request, response) {
    const { method, url, headersDistinct } = request;
    // Repeated headers, such as Impersonate-Group, must stay apart.
    const headers = { ...headersDistinct };
    delete headers.host;
    const upstream = https.request(server + url, { method, headers, agent }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on('error', () => response.destroy());
      if (!url.includes('watch=true')) return answer.pipe(response);
      const watch = { url, answer, response };
      this.#watches.add(watch);
      response.on('close', () => this.#watches.delete(watch));
      if (!this.#isHeld(url)) answer.pipe(response);
    });
    upstream.on('error', () => response.destroy());
    response.on('close', () => upstream.destroy());
    request.pipe(upstream);
  }

  /** Delays the events of watches whose URL matches, until the returned function is called. */
  holdWatches(pattern = /./) {
    const held = () => [...this.#watches].filter(({ url }) => pattern.test(url));
    this.#isHeld = (url) => pattern.test(url);
    for (const { answer } of held()) answer.unpipe();
    return () => {
      this.#isHeld = () => false;
      for (const { answer, response } of held()) answer.pipe(response);
    };
  }

  cutWatches() {
    for (const { response } of this.#watches) response.destroy();
  }

  /** Answers as the API server would with this error. For use in `intercept`. */
  static refuse(response, code, headers = {}) {
    response.writeHead(code, { 'content-type': 'application/json', ...headers });
    response.end(JSON.stringify({ kind: 'Status', code, message: 'injected by the test' }));
    return true;
  }
}

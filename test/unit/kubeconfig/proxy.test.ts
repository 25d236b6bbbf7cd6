import { proxyFromEnvironment } from '../../../src/kubeconfig/proxy.js';

test.each([
  ['https://api.example', '', true],
  ['https://localhost:6443', '', false],
  ['https://[::1]:6443', '', false],
  ['https://api.example', '*', false],
  ['https://api.example', 'other, EXAMPLE', false],
  ['https://api.example', 'ample', true],
  ['https://example', '.example', true],
  ['https://api.example', '*.example', false],
  ['https://api.example:6443', 'api.example:443', true],
  ['https://api.example:6443', 'api.example:6443', false],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '198.51.100.0/24,192.0.2.0/99,2001:db8::/32', true],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['http://api.example', '', false],
])('%s with no_proxy=%j goes through HTTPS_PROXY: %p', (server, exceptions, isProxied) => {
  const proxy = proxyFromEnvironment(new URL(server), { HTTPS_PROXY: 'p', no_proxy: exceptions });
  expect(proxy).toBe(isProxied ? 'p' : undefined);
});

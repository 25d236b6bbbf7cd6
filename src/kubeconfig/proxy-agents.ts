// A module to import late. A bundled CommonJS package that is itself imported late has no named exports.
export { HttpsProxyAgent } from 'https-proxy-agent';
export { SocksProxyAgent } from 'socks-proxy-agent';

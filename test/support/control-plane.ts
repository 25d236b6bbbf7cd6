import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { KubeApi } from './kube-api.js';
import { namespace, node } from './objects.js';
import { Child, succeed } from './processes.js';
import { freePort, Scratch } from './scratch.js';
import { tool } from './tools.js';
import { eventually, until } from './wait.js';

/** They turn on MutatingAdmissionPolicy, which is off by default in 1.34. */
export const POLICY_FLAGS = [
  '--feature-gates=MutatingAdmissionPolicy=true',
  '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
];

/** Real etcd and kube-apiserver on loopback. There is no kubelet, so pods are scheduled but never start. */
export class ControlPlane {
  scratch = new Scratch();
  token = randomUUID();
  #cleanups = [];
  #apiServerArgs;
  #etcd;

  /** `flags` go to the API server. */
  static async start({
    scheduler = false,
    controllerManager = false,
    flags = [],
    address = '127.0.0.1',
  } = {}) {
    const plane = new ControlPlane();
    try {
      await plane.#boot(flags, address);
      if (scheduler) plane.startScheduler();
      if (controllerManager) plane.startControllerManager();
      return plane;
    } catch (error) {
      await plane.stop();
      throw error;
    }
  }

  async #boot(flags, address) {
    const [client, peer] = [
      `http://127.0.0.1:${await freePort()}`,
      `http://127.0.0.1:${await freePort()}`,
    ];
    this.#etcd = {
      client,
      member: [`--initial-advertise-peer-urls=${peer}`, `--initial-cluster=default=${peer}`],
    };
    this.#etcd.args = [
      `--listen-client-urls=${client}`,
      `--advertise-client-urls=${client}`,
      `--listen-peer-urls=${peer}`,
      ...this.#etcd.member,
      '--unsafe-no-fsync',
    ];
    this.etcd = this.spawn('etcd', [
      `--data-dir=${join(this.scratch.path, 'etcd')}`,
      ...this.#etcd.args,
    ]);
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    this.signingKey = this.scratch.write(
      'accounts.key',
      privateKey.export({ type: 'sec1', format: 'pem' }),
    );
    this.port = await freePort();
    this.server = `https://${address}:${this.port}`;
    this.certFile = join(this.scratch.path, 'certs', 'apiserver.crt');
    this.#apiServerArgs = [
      `--etcd-servers=${client}`,
      `--cert-dir=${join(this.scratch.path, 'certs')}`,
      `--secure-port=${this.port}`,
      `--bind-address=${address}`,
      `--advertise-address=${address}`,
      '--endpoint-reconciler-type=none',
      // Every ClusterIP is then a loopback address, which the API server dials directly.
      '--service-cluster-ip-range=127.0.100.0/24',
      `--service-account-key-file=${this.signingKey}`,
      `--service-account-signing-key-file=${this.signingKey}`,
      `--service-account-issuer=${this.server}`,
      `--token-auth-file=${this.scratch.write('tokens.csv', `${this.token},admin,admin,system:masters\n`)}`,
      '--authorization-mode=RBAC',
      '--allow-privileged=true',
      ...flags,
    ];
    this.kubeconfig = this.kubeconfigFor({ token: this.token });
    await this.startApiServer();
    await this.addNamespace('default');
  }

  /** Starts one of the tools, until the plane stops. */
  spawn(name, args) {
    const child = new Child(tool(name), args);
    this.defer(() => child.kill());
    return child;
  }

  /** Runs `cleanup` when the plane stops. */
  defer(cleanup) {
    this.#cleanups.unshift(cleanup);
  }

  /** Also brings it back, on the same port and data, after `plane.apiServer.kill()`. */
  async startApiServer() {
    this.apiServer = this.spawn('kube-apiserver', this.#apiServerArgs);
    await eventually(
      async () => {
        this.apiServer.assertRunning();
        this.api?.close();
        this.ca = readFileSync(this.certFile, 'utf8');
        this.api = new KubeApi(this.server, this.ca, this.token);
        await this.api.request('GET', '/readyz');
      },
      { timeoutMs: 120_000 },
    );
  }

  /** Resolves with the snapshot's path. */
  async snapshotEtcd() {
    const path = join(this.scratch.path, `snapshot-${randomUUID()}`);
    await succeed(tool('etcdctl'), [`--endpoints=${this.#etcd.client}`, 'snapshot', 'save', path]);
    return path;
  }

  /** As Kubernetes documents it: the API server is stopped meanwhile. */
  async restoreEtcd(snapshot) {
    await this.apiServer.kill();
    await this.etcd.kill();
    const dataDir = `--data-dir=${snapshot}-restored`;
    await succeed(tool('etcdctl'), [
      'snapshot',
      'restore',
      snapshot,
      dataDir,
      ...this.#etcd.member,
    ]);
    this.etcd = this.spawn('etcd', [dataDir, ...this.#etcd.args]);
    await this.startApiServer();
  }

  /** The request limits are raised, because the defaults would set the pace of the tests. */
  #componentArgs() {
    return [
      `--kubeconfig=${this.kubeconfig}`,
      '--secure-port=0',
      '--leader-elect=false',
      '--kube-api-qps=500',
      '--kube-api-burst=500',
    ];
  }

  startScheduler() {
    return (this.scheduler = this.spawn('kube-scheduler', this.#componentArgs()));
  }

  /**
   * Two controllers are off, because no kubelet runs. One would call every node down. The other deletes a
   * terminating pod that has no node by its name alone, and so may hit a StatefulSet's next pod.
   */
  startControllerManager(
    flags = ['--controllers=*,-node-lifecycle-controller,-pod-garbage-collector-controller'],
  ) {
    const own = [...flags, `--service-account-private-key-file=${this.signingKey}`];
    return (this.controllerManager = this.spawn('kube-controller-manager', [
      ...this.#componentArgs(),
      ...own,
    ]));
  }

  /** Writes a kubeconfig for `user`, such as `{token}`, and returns its path. `server` may be a proxy. */
  kubeconfigFor(user, server = this.server) {
    return this.scratch.write(`kubeconfig-${randomUUID()}`, {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster: { server, 'certificate-authority': this.certFile } }],
      users: [{ name: 'test', user }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    });
  }

  async tokenFor(namespace, account) {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
    return (await this.api.request('POST', path, { spec: { expirationSeconds: 86_400 } })).status
      .token;
  }

  /** Resolves with `{stdout, stderr}`, and throws if it fails. */
  kubectl(args, input) {
    const env = { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: join(this.scratch.path, 'cache') };
    return succeed(tool('kubectl'), args, {
      env,
      input: typeof input === 'object' ? JSON.stringify(input) : input,
    });
  }

  helm(args) {
    return succeed(tool('helm'), args, {
      env: { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: join(this.scratch.path, 'cache') },
    });
  }

  /** With the default ServiceAccount, which a pod needs. */
  async addNamespace(name, labels = {}) {
    const created = await this.api.apply(namespace(name, labels));
    await this.api.apply({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name: 'default', namespace: name },
    });
    return created;
  }

  /** A schedulable Node: without the not-ready taint that admission puts on it. */
  async addNode(name, overrides = {}) {
    const created = await this.api.create(node(name, overrides));
    return this.api.patch(created, { spec: { taints: overrides.spec?.taints ?? null } });
  }

  async addCrd(definition) {
    const { group, names, versions } = (await this.api.apply(definition)).spec;
    await eventually(() =>
      this.api.request(
        'GET',
        `/apis/${group}/${versions.find((version) => version.served).name}/${names.plural}`,
      ),
    );
  }

  /**
   * Resolves once admission has seen every earlier change to a webhook configuration. It learns of them
   * in order, so we register one that refuses a marked ConfigMap, and wait for the refusal.
   */
  async webhooksSettled() {
    const name = `sentinel-${randomUUID()}`;
    const webhook = {
      name: 'sentinel.test.example',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { url: `${this.server}/no-such-webhook` },
      objectSelector: { matchLabels: { sentinel: name } },
      rules: [
        { apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] },
      ],
    };
    const sentinel = await this.api.create({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'MutatingWebhookConfiguration',
      metadata: { name },
      webhooks: [webhook],
    });
    const probe = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name, namespace: 'default', labels: { sentinel: name } },
    };
    await until('the webhooks are registered', () =>
      this.api.create(probe, { dryRun: true }).then(
        () => false,
        (error) => error.message.includes(webhook.name),
      ),
    );
    await this.api.remove(sentinel);
  }

  async stop() {
    for (const cleanup of this.#cleanups.splice(0)) await cleanup();
    this.api?.close();
    this.scratch.remove();
  }
}

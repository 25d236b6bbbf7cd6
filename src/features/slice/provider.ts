/**
 * Where the slice feature gets its facts. Resolve with undefined for something that does not exist.
 * Reject when the answer is unknown: that becomes an HTTP 5xx, and the webhook's failurePolicy decides.
 */
export interface SliceInfoProvider {
  getNamespaceLabels(namespace: string): Promise<Readonly<Record<string, string>> | undefined>;
  /** `single-network`, `multi-network` or `no-network`. The empty string means `single-network`. */
  getSliceOverlayNetworkType(slice: string): Promise<string | undefined>;
  /** Whether the slice lists the namespace among its application namespaces. */
  sliceAppNamespaceConfigured(slice: string, namespace: string): Promise<boolean>;
  /** If it is there, `serveSliceWebhook` answers `/readyz` with 503 while it is false. */
  isReady?(): boolean;
}

/** The questions about slices. The engine asks the one about the namespace. */
export type SliceLookup = Omit<SliceInfoProvider, 'getNamespaceLabels'>;

/** Labels that Kubernetes itself sets. */

export const HOSTNAME = 'kubernetes.io/hostname';
export const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';
/** On an EndpointSlice. */
export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';

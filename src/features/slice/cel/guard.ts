/**
 * The ValidatingAdmissionPolicy that refuses a new pod on another slice's network. It runs in the API
 * server after every mutation, so it holds whoever wrote the keys, and whether or not Berth is up.
 */
import { SIDECAR_VARIABLE, SLICE_LABEL } from '../keys.js';
import { asksForOtherSlice, named, NAMESPACE_SLICE, namesOtherSlice } from './expressions.js';

const sidecarsAreRight = (containers: string): string =>
  `${containers}.all(container, !has(container.env) || !container.env.exists(variable, ` +
  `variable.name == '${SIDECAR_VARIABLE}' && ${namesOtherSlice("variable.?value.orValue('')", 'variables.slice')}))`;

const refusal = (subject: string, remedy: string): string =>
  `'${subject} asks for the network of a slice other than ' + variables.slice + ', which the ${SLICE_LABEL} label of namespace ' + request.namespace + ' names. ${remedy}'`;

export const SLICE_GUARD = {
  variables: named({ slice: NAMESPACE_SLICE }),
  validations: [
    {
      expression: `!${asksForOtherSlice('variables.slice')}`,
      reason: 'Forbidden',
      messageExpression: refusal(
        'This pod',
        'Berth corrects that while it is running: see berth check. Or take the other slice out of the annotations networkservicemesh.io and ns.networkservicemesh.io, in the pod or its template.',
      ),
    },
    {
      expression: ['object.spec.containers', 'object.spec.?initContainers.orValue([])']
        .map(sidecarsAreRight)
        .join(' && '),
      reason: 'Forbidden',
      messageExpression: refusal(
        `A container of this pod, by its variable ${SIDECAR_VARIABLE},`,
        'Remove the containers that the mesh added to the pod that this one was copied from.',
      ),
    },
  ],
} as const;

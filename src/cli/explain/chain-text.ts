/** A pod's way onto its slice, and a slice's members. */
import { isBroken, type ChainReport } from '../../explain/chain.js';
import type { MemberReport, Standing } from '../../explain/report.js';
import { summarise } from '../../runtime/summarise.js';
import type { Paint } from '../terminal.js';
import { remedyText, section, stepText } from './parts.js';

const STANDINGS: Record<Standing, string> = {
  member: 'Members',
  'labelled-not-listed': 'Labelled for it, and not listed',
  'listed-not-labelled': 'Listed, and not labelled for it',
  elsewhere: 'Pods elsewhere that still carry it',
};

export function isNewPods({ pods }: ChainReport): boolean {
  return pods.length === 0;
}

/** A new pod is shown beside stored ones only where it has a problem that they have not. */
export function worthShowing(chains: readonly ChainReport[]): ChainReport[] {
  const stored = chains.filter((chain) => !isNewPods(chain));
  const isNews = ({ problem }: ChainReport): boolean =>
    problem !== undefined && !stored.some((each) => each.problem?.reason === problem.reason);
  return chains.filter((chain) => !isNewPods(chain) || stored.length === 0 || isNews(chain));
}

export function chainText(chain: ChainReport, paint: Paint, links = chain.links): string[] {
  const { problem } = chain;
  return section(headline(chain, paint), [
    ...links.map((link) => stepText(link, paint)),
    ...(problem ? [problem.message, remedyText(problem.remedy, paint)] : []),
  ]);
}

export function membersText(members: readonly MemberReport[], paint: Paint): string[] {
  if (members.length === 0) return ['It has no members.'];
  return Object.entries(STANDINGS).flatMap(([standing, title]) => {
    const own = members.filter((member) => member.standing === standing);
    const body = own.flatMap((member) => memberText(member, paint));
    return own.length > 0 ? section(title, body) : [];
  });
}

/** A slice may have hundreds of namespaces, so only the link at which each chain ends is shown. */
function memberText({ namespace, chains }: MemberReport, paint: Paint): string[] {
  const body = worthShowing(chains).flatMap((chain) => {
    const last = chain.links.slice(-1).filter(({ holds }) => holds !== true);
    return chainText(chain, paint, last);
  });
  return section(paint('bold', `namespace ${namespace}`), body);
}

function headline(chain: ChainReport, paint: Paint): string {
  const { slice, state, pods, links } = chain;
  const colour = isBroken(chain) ? 'red' : 'green';
  if (state === undefined) {
    if (isBroken(chain)) return `A new pod ${paint(colour, 'would not join')} slice ${slice}`;
    if (!links.some(({ holds }) => holds)) return 'A new pod would join no slice';
    const gain = links.every(({ holds }) => holds) ? 'keys and sidecar' : 'keys';
    return `A new pod ${paint(colour, `would get the ${gain}`)} of slice ${slice}`;
  }
  const names = pods.map(({ name, address }) => (address ? `${name} at ${address}` : name));
  return `${paint(colour, state)} (slice ${slice}): ${summarise(names)}`;
}

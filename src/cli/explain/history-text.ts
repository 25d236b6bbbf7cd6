/** What happened to an object, which `explain` prints before what would. */
import type { EventReport, ObjectReport } from '../../explain/report.js';
import { isDown, type ControllerState } from '../../installation/controllers.js';
import { formatAge } from '../../kube/duration.js';
import { groupBy } from '../../runtime/group-by.js';
import { summarise } from '../../runtime/summarise.js';
import type { Paint } from '../terminal.js';
import { section } from './parts.js';

/** A controller's answer is worked out here, and knows nothing of what stood in the real one's way. */
export const WOULD_HAPPEN = 'What would happen if nothing were in the way';

const MAX_SHOWN = 10;

export function hasControllers({ history }: ObjectReport): boolean {
  return history !== undefined && history.controllers.length > 0;
}

/** With `verbose`, Events that are over are shown too. */
export function historyText(report: ObjectReport, verbose: boolean, paint: Paint): string[] {
  if (report.history === undefined) return [];
  const { events, controllers } = report.history;
  if (events === undefined)
    return controllers.filter(isDown).map((each) => controllerText(each, paint));
  const shown = (events ?? []).filter(({ standing }) => verbose || standing !== 'over');
  if (shown.length + controllers.length === 0) return [];
  const whyNone =
    events === null
      ? paint('yellow', 'It is not known, because you may not list Events.')
      : 'Berth has no current Event about it. An Event expires, by default after an hour.';
  return section('What happened', [
    ...(shown.length > 0 ? eventsText(shown, report, paint) : [whyNone]),
    ...controllers.map((each) => controllerText(each, paint)),
  ]);
}

/** A workload's pods that were told the same thing share a line. */
function eventsText(events: readonly EventReport[], report: ObjectReport, paint: Paint): string[] {
  const groups = groupBy(
    events.toReversed(),
    ({ object, reason, message, standing }) => `${object.kind} ${reason} ${standing} ${message}`,
  );
  const all = [...groups.values()].map((same) => {
    const { object, type, reason, message, ageSeconds, standing } = same[0] as EventReport;
    const names = summarise(same.map((each) => each.object.name));
    const remarks = [
      `${formatAge(ageSeconds * 1000)} ago`,
      ...(object.kind === report.kind ? [] : [`on ${object.kind} ${names}`]),
      ...(standing === 'over' ? ['now over'] : []),
      ...(standing === 'earlier-leader' ? ['before the present leader, so it may be over'] : []),
    ];
    const title = paint(type === 'Warning' ? 'yellow' : 'bold', `${type} ${reason}`);
    return `${title} (${remarks.join(', ')}): ${message}`;
  });
  const more = all.length - MAX_SHOWN;
  return [
    ...(more > 0 ? [`${more} earlier Events are not shown. -o json has them.`] : []),
    ...all.slice(0, MAX_SHOWN).reverse(),
  ];
}

function controllerText(controller: ControllerState, paint: Paint): string {
  const text = `Controller ${controller.name}: ${controller.message}`;
  return isDown(controller) ? paint('red', text) : text;
}

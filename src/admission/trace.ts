export interface TraceEntry {
  readonly text: string;
  /** Undefined for a note. */
  readonly holds?: boolean;
}

/** How a decision was reached, in order. The webhook runs the same code with `noTrace`. */
export interface Trace {
  /** False when nobody is listening, for skipping text that is costly to build. */
  readonly enabled: boolean;
  readonly steps: readonly TraceEntry[];
  /** Records a condition for acting, and returns `holds` so that it can stand in an `if`. */
  check(condition: string, holds: boolean): boolean;
  note(text: string): void;
}

export const noTrace: Trace = {
  enabled: false,
  steps: [],
  check: (_condition, holds) => holds,
  note() {},
};

export class RecordedTrace implements Trace {
  readonly enabled = true;
  readonly steps: TraceEntry[] = [];

  check(condition: string, holds: boolean): boolean {
    this.steps.push({ text: condition, holds });
    return holds;
  }

  note(text: string): void {
    this.steps.push({ text });
  }
}

/** The commands that skip the rest of something, from the nearest to the farthest. */
export const JUMPS = ['continue', 'break', 'return', 'exit'] as const;
export type Jump = (typeof JUMPS)[number];

/** A condition that only a run of the script could decide. Commands that run or are skipped together share one. */
export interface Condition {
  line: number;
  /** For one that may have jumped over what follows, how far. */
  jump?: Jump;
}

const farthest = (jumps: (Jump | undefined)[]): Jump | undefined => JUMPS.findLast((jump) => jumps.includes(jump));

/** Whether the script gets to the command that is being followed. */
export class Flow {
  /** What that depends on. Undefined when it always does. */
  condition: Condition | undefined;
  /** Set while commands are being jumped over. `isFailure` is for `exit 1`, which is no way for a night to go. */
  jumped: { jump: Jump; isFailure: boolean } | undefined;

  /** Follows a loop, a function or a subshell, at whose end `jumps` land. Returns the jump that may have landed. */
  landing(jumps: readonly Jump[], follow: () => void): Jump | undefined {
    const { condition } = this;
    follow();
    const certain = jumps.find((jump) => jump === this.jumped?.jump);
    const possible = this.condition === condition ? undefined : jumps.find((jump) => jump === this.condition?.jump);
    if (certain) this.jumped = undefined;
    if (possible) this.condition = condition;
    return certain ?? possible;
  }

  /** For the `b` of `a && b`, which is expected to run. A jump there shows that the script expects otherwise too. */
  unlessItJumps(line: number, follow: () => void): void {
    follow();
    const { jumped, condition } = this;
    if (jumped && !jumped.isFailure) this.condition = { line, jump: farthest([jumped.jump, condition?.jump]) };
    this.jumped = undefined;
  }

  /** Follows each way through the condition on `line`. Returns the results of those after which the script goes on. */
  branch<Way, Result>(line: number, ways: Way[], follow: (way: Way) => Result): Result[] {
    const { condition } = this;
    const ends = ways.map((way) => {
      this.condition = { line };
      this.jumped = undefined;
      return { result: follow(way), jumped: this.jumped as Flow['jumped'], possible: this.condition.jump };
    });
    const jump = farthest(
      ends.flatMap(({ jumped, possible }) => [possible, jumped?.isFailure ? undefined : jumped?.jump]),
    );
    this.condition = jump ? { line, jump: farthest([jump, condition?.jump]) } : condition;
    // When every way jumps, the nearest jump is where the script can go on.
    const nearest = JUMPS.flatMap((one) => ends.filter(({ jumped }) => jumped?.jump === one)).at(0);
    this.jumped = ends.every(({ jumped }) => jumped) ? nearest?.jumped : undefined;
    return ends.filter(({ jumped }) => jumped?.jump !== 'exit').map(({ result }) => result);
  }
}

export interface Span {
  start: number;
  end: number;
}

/** Maps times to percentages of a chart's width. */
export interface TimeScale {
  at(time: number): number;
  /** Round times to label. */
  ticks: number[];
  /** Long stretches in which nothing ran, such as the hours before a retry. Each is drawn narrow. */
  gaps: Span[];
}

const SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400];
const MOST_TICKS = 8;
const SHORTEST_GAP_MS = 60_000;
const GAP_SHARE = 0.06;

const lengthOf = (spans: readonly Span[]): number => spans.reduce((sum, { start, end }) => sum + end - start, 0);

/** Joins spans that are at most `slack` apart. */
function merged(spans: readonly Span[], slack: number): Span[] {
  const result: Span[] = [];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    if (last && start - last.end <= slack) last.end = Math.max(last.end, end);
    else result.push({ start, end });
  }
  return result;
}

export function timeScale(spans: readonly Span[]): TimeScale {
  const shown = merged(spans, Math.max(SHORTEST_GAP_MS, lengthOf(merged(spans, 0))));
  const gaps = shown.slice(1).map(({ start }, index) => ({ start: (shown[index] as Span).end, end: start }));
  const length = Math.max(1, lengthOf(shown));
  const gapLength = length * GAP_SHARE;
  const passed = ({ start, end }: Span, time: number) => Math.max(0, Math.min(time, end) - start);
  const at = (time: number) => {
    const inRuns = shown.reduce((sum, span) => sum + passed(span, time), 0);
    const inGaps = gaps.reduce((sum, gap) => sum + (passed(gap, time) / (gap.end - gap.start)) * gapLength, 0);
    return (100 * (inRuns + inGaps)) / (length + gaps.length * gapLength);
  };
  const rough = length / MOST_TICKS / 1000;
  const step = 1000 * (SECONDS.find((seconds) => seconds >= rough) ?? Math.ceil(rough / 86_400) * 86_400);
  const ticks: number[] = [];
  for (const { start, end } of shown) {
    for (let tick = Math.ceil(start / step) * step; tick <= end; tick += step) {
      const last = ticks.at(-1);
      if (last === undefined || at(tick) - at(last) >= 100 / MOST_TICKS / 1.6) ticks.push(tick);
    }
  }
  return { at, ticks, gaps };
}

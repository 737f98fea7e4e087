import { isWait, stageAt } from '../dag/plan.ts';
import type { RunSnapshot } from '../dag/protocol.ts';
import type { Attempt, Unit } from '../dag/state.ts';
import { formatMillis } from '../duration.ts';
import { CAUSES } from '../restart/causes.ts';
import { clockOf, durationText, namedItems } from './facts.ts';
import { type Html, html } from './html.ts';
import { type Span, timeScale } from './time-scale.ts';

interface Bar extends Span {
  look: string;
  title: string;
}

/** More rows than this are drawn thinner. */
const ROOMY_ROWS = 40;

export function lookOf({ verdict }: Attempt): string {
  if (!verdict) return 'running';
  if (verdict.cause === 'succeeded' || verdict.cause === 'cancelled') return verdict.cause;
  return CAUSES[verdict.cause].class === 'loss' ? 'lost' : 'failed';
}

/** A thin line for the unit's whole time, which shows its waits, and a bar on it for each attempt. */
function barsOf(unit: Unit, isThin: boolean, now: number): Bar[] {
  const bar = (times: Pick<Unit, 'startedAt' | 'endedAt'>, look: string, title: string): Bar[] => {
    const { startedAt: start, endedAt: end = now } = times;
    if (start === undefined) return [];
    return [{ start, end: Math.max(start, end), look, title: `${title}, ${formatMillis(end - start)}` }];
  };
  const attempts = unit.attempts.flatMap((attempt) =>
    bar(attempt, lookOf(attempt), `attempt ${attempt.number}: ${attempt.verdict?.cause ?? 'running'}`),
  );
  return isThin
    ? bar(unit, 'span', unit.status)
    : [...bar(unit, attempts.length ? 'span' : unit.status, unit.status), ...attempts];
}

export function ganttHtml({ plan, state }: RunSnapshot, critical: readonly number[], now: number): Html {
  const onPath = new Set(critical);
  const rows = state.stages.flatMap((stage, index) => [
    {
      name: stage.name,
      unit: stage as Unit,
      look: onPath.has(index) ? 'critical' : '',
      bars: barsOf(stage, isWait(stageAt(plan, index)) || stage.items !== undefined, now),
    },
    ...namedItems(stage).map(({ name, unit }) => ({ name, unit, look: 'item', bars: barsOf(unit, false, now) })),
  ]);
  const bars = rows.flatMap((row) => row.bars);
  if (bars.length === 0) return html`<p class="note">No stage has started.</p>`;
  const { at, ticks, gaps } = timeScale(bars);
  const place = ({ start, end }: Span) => `left:${at(start).toFixed(2)}%;width:${(at(end) - at(start)).toFixed(2)}%`;
  const clock = clockOf(plan.run.timeZone);
  const isLong = (ticks[1] ?? 0) - (ticks[0] ?? 0) >= 6 * 3_600_000;
  const label = (tick: number) => (isLong ? clock(tick).slice(5, 16) : clock(tick).slice(11));

  return html`<div class="gantt ${rows.length > ROOMY_ROWS && 'dense'}">
<div class="axis">${ticks.map((tick) => html`<i style="left:${at(tick).toFixed(2)}%"><b>${label(tick)}</b></i>`)}${gaps.map(
    (gap) => html`<u style="${place(gap)}"><b>${formatMillis(gap.end - gap.start)} idle</b></u>`,
  )}</div>
${rows.map(
  ({ name, unit, look, bars }) =>
    html`<div class="row ${look}"><span class="name" title="${name}"><i class="dot ${unit.status}"></i>${name}</span><span class="lane">${bars.map(
      (bar) => html`<i class="${bar.look}" style="${place(bar)}" title="${bar.title}"></i>`,
    )}</span><span class="time">${durationText(unit, now) || unit.status}</span></div>\n`,
)}</div>
<p class="legend"><span><i class="dot succeeded"></i>succeeded</span><span><i class="dot running"></i>running</span><span><i class="dot lost"></i>lost with its node</span><span><i class="dot failed"></i>failed</span><span><i class="dash"></i>waiting</span><span><b>bold</b>: critical path</span><span>times in ${plan.run.timeZone}</span></p>`;
}

import { formatMillis } from '../../duration.ts';
import { type Html, html } from '../html.ts';
import { oneLine } from '../plain.ts';
import {
  formatBytes,
  formatMebibytes,
  gcShareOf,
  type Measured,
  percent,
  type RoleUsage,
  type StageSizing,
  type Suggestion,
} from './sizing.ts';

type Row = [label: string, text: string];

function memoryText({ requested, peak }: RoleUsage): string {
  const against = (used: number, size: number) =>
    `${used > 0 ? formatMebibytes(used) : 'not measured,'} of ${formatMebibytes(size)}`;
  return `heap ${against(peak.heap, requested.heap)}; pod ${against(peak.process, requested.pod)}`;
}

function measuredRows(measured: Measured): Row[] {
  const { skew, tasks, runMs } = measured;
  const skewText =
    skew &&
    `slowest task ${formatMillis(skew.maxMs)}, median ${formatMillis(skew.medianMs)}, in Spark stage ${skew.sparkStage} (${skew.name})`;
  return [
    ['Driver peak', memoryText(measured.driver)],
    ['Executor peak', memoryText(measured.executor)],
    ['GC time', `${percent(gcShareOf(measured))} of ${formatMillis(runMs)} in ${tasks} task${tasks === 1 ? '' : 's'}`],
    ['Spill', formatBytes(measured.spillBytes)],
    ['Shuffle', `${formatBytes(measured.shuffleWriteBytes)} written, ${formatBytes(measured.shuffleReadBytes)} read`],
    ['Skew', skewText ?? 'too few tasks to tell'],
  ];
}

function suggestionText({ settings, reason, savedGibHours = 0, savedShare = 0 }: Suggestion): string {
  const fields = Object.entries(settings).map(([field, value]) => `${field}: '${value}'`);
  const amount = `${Number(Math.abs(savedGibHours).toPrecision(2))} GiB-hours a run (${percent(Math.abs(savedShare))} of the stage's memory)`;
  return [
    ...(fields.length > 0 ? [`Set ${fields.join(' and ')}.`] : []),
    reason,
    ...(savedGibHours === 0 ? [] : [`${savedGibHours > 0 ? 'Saves' : 'Costs'} ${amount}.`]),
  ].join(' ');
}

const rowsOf = ({ measured, suggestions, notes }: StageSizing): Row[] => [
  ...(measured ? measuredRows(measured) : []),
  ...suggestions.map((suggestion): Row => ['Suggestion', suggestionText(suggestion)]),
  ...notes.map((note): Row => ['Note', note]),
];

export function sizingText(sizings: readonly StageSizing[]): string {
  // A job names its own Spark stages, so a name may hold a terminal's control characters.
  const line = ([label, text]: Row) => `  ${label.padEnd(14)} ${oneLine(text)}`;
  return sizings.map((sizing) => [sizing.stage, ...rowsOf(sizing).map(line)].join('\n')).join('\n\n');
}

/** A fragment with a heading and a table for each stage. */
export function sizingHtml(sizings: readonly StageSizing[]): Html {
  const row = ([label, text]: Row) => html`<tr><th scope="row">${label}</th><td>${text}</td></tr>\n`;
  const table = (sizing: StageSizing) =>
    html`<h3>${sizing.stage}</h3>\n<table class="sizing">\n${rowsOf(sizing).map(row)}</table>\n`;
  return html`${sizings.map(table)}`;
}

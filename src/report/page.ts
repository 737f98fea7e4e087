import type { RunDetail } from '../client/inspect.ts';
import { type Links, sparkLink } from '../client/links.ts';
import type { RunResult, RunSnapshot } from '../dag/protocol.ts';
import { isBroken, millisOf, type StageState } from '../dag/state.ts';
import { formatMillis } from '../duration.ts';
import { CAUSES } from '../restart/causes.ts';
import {
  clockOf,
  countsOf,
  criticalPath,
  durationText,
  evidenceOf,
  failuresOf,
  namedUnits,
  remarkOf,
} from './facts.ts';
import { ganttHtml, lookOf } from './gantt.ts';
import { type GraphNode, isDrawable, toSvg } from './graph.ts';
import { Html, html } from './html.ts';
import { STYLE } from './style.ts';

export interface ReportInput {
  run: RunDetail;
  result: RunResult;
  links: Links;
  /** The right-sizing section. */
  sizing?: Html | undefined;
  now: number;
}

const MOST_FAILURES = 50;
const MOST_ROWS = 200;
const OPEN_LOGS = 3;

/** One page that loads nothing and runs no script. */
export async function reportHtml({ run, result, links, sizing, now }: ReportInput): Promise<string> {
  const { plan, state } = result;
  const end = run.endedAt ?? now;
  const critical = criticalPath(result, end);
  const clock = clockOf(plan.run.timeZone);
  const params = JSON.stringify(plan.run.params);
  const fact = (name: string, value: Html | string) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`;
  const counts = countsOf(state.stages).map(
    ([status, count]) => html`<span><i class="dot ${status}"></i>${count} ${status}</span>`,
  );
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${run.dag} ${plan.run.date}: ${run.status}</title><style>${new Html(STYLE)}</style></head><body>
<header><h1>${run.dag} <small>${plan.run.date}</small></h1><span class="pill ${run.status}">${run.status}</span>${link(links.temporalUi, 'Open in Temporal')}</header>
<dl>${fact('Started', `${clock(state.startedAt)} ${plan.run.timeZone}`)}${fact('Duration', formatMillis(end - state.startedAt))}
${fact('Stages', html`<span class="counts">${counts}</span>`)}${params !== '{}' && fact('Params', html`<code>${params}</code>`)}
${fact('Run', html`<code>${run.id}</code>`)}${state.notice && fact('Waiting', state.notice.message)}</dl>
${section('What failed', failuresHtml(result, links))}
${section('Graph', await graphHtml(result, critical, end))}
${section('Timeline', ganttHtml(result, critical, end))}
${section('Critical path', criticalHtml(result, critical, end))}
${section('Restarts', restartsHtml(result, links))}
${section('Waits and notes', notesHtml(result))}
${section('Right-sizing', sizing)}
<footer>Written by sparkdag at ${clock(now)} ${plan.run.timeZone}.</footer></body></html>
`.text;
}

const section = (title: string, body: Html | undefined) => body && html`<section><h2>${title}</h2>${body}</section>`;

const link = (url: string | undefined, text: string) =>
  url !== undefined && /^https?:\/\//.test(url) && html`<a href="${url}">${text}</a>`;

const logHtml = (log: string | undefined, isOpen: boolean) =>
  log && html`<details ${isOpen && 'open'}><summary>The end of the log</summary><pre>${log.trimEnd()}</pre></details>`;

const moreHtml = (total: number, shown: number) =>
  total > shown &&
  html`<p class="note">And ${total - shown} more, which <code>sparkdag status --json</code> lists.</p>`;

/** Next steps put code between backticks. */
const withCode = (text: string) =>
  text.split('`').map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

function failuresHtml({ state }: RunSnapshot, links: Links): Html | undefined {
  const failures = failuresOf(state);
  if (failures.length === 0) return undefined;
  const cards = failures.slice(0, MOST_FAILURES).map((failure, index) => {
    const { name, unit, verdict } = failure;
    return html`<div class="trouble ${unit.status}"><h3>${name} <span class="pill">${verdict.cause}</span></h3>
<p>${evidenceOf(failure)} ${link(sparkLink(links, unit.attempts.at(-1)), 'History Server')}</p>
<p><b>Next:</b> ${withCode(CAUSES[verdict.cause].next)}</p>${logHtml(verdict.logTail, index < OPEN_LOGS)}</div>`;
  });
  return html`${cards}${moreHtml(failures.length, MOST_FAILURES)}`;
}

async function graphHtml({ plan, state }: RunSnapshot, critical: number[], now: number): Promise<Html> {
  const before = new Map(critical.map((index, place) => [index, critical[place - 1]]));
  const nodes = plan.stages.map(({ name, kind, mode, after }, index): GraphNode => {
    const stage = state.stages[index] as StageState;
    const took = durationText(stage, now);
    const attempts = stage.attempts.at(-1)?.number ?? 0;
    const caption = [
      stage.status !== 'succeeded' || !took ? stage.status : '',
      took,
      stage.items ? `${stage.items.length} items` : '',
      attempts > 1 ? `${attempts} attempts` : '',
    ];
    const classes = `${stage.status}${before.has(index) ? ' critical' : ''}`;
    return {
      name,
      kind,
      mode,
      after,
      classes,
      caption: caption.filter(Boolean).join(' · '),
      criticalAfter: before.get(index),
    };
  });
  if (!isDrawable(nodes))
    return html`<p class="note">This DAG is too large to draw. The timeline below shows all ${nodes.length} stages.</p>`;
  const svg = await toSvg(nodes);
  return html`<div class="graph" style="--width:${/width="([\d.]+pt)"/.exec(svg)?.[1]}">${new Html(svg)}</div>`;
}

function criticalHtml({ state }: RunSnapshot, critical: number[], now: number): Html | undefined {
  if (critical.length === 0) return undefined;
  const stages = critical.map((index) => state.stages[index] as StageState);
  const total = stages.reduce((sum, stage) => sum + millisOf(stage, now), 0);
  const steps = stages.slice(0, MOST_ROWS).map((stage) => {
    const millis = millisOf(stage, now);
    const share = Math.round((100 * millis) / Math.max(1, total));
    return html`<li><span class="pill ${stage.status}">${stage.name}<small>${formatMillis(millis)} · ${share}%</small></span></li>`;
  });
  return html`<ol class="path">${steps}</ol>${stages.length > MOST_ROWS && html`<p class="note">And ${stages.length - MOST_ROWS} more, in bold on the timeline.</p>`}
<p class="legend">Each of these stages was the last that the next one waited for. Together they took ${formatMillis(total)}.</p>`;
}

function tableHtml(headings: string[], rows: Html[]): Html | undefined {
  if (rows.length === 0) return undefined;
  return html`<table><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr>${rows.slice(0, MOST_ROWS)}</table>${moreHtml(rows.length, MOST_ROWS)}`;
}

/** The attempts that did not succeed, but for those that "What failed" tells. */
function restartsHtml({ state }: RunSnapshot, links: Links): Html | undefined {
  const rows = namedUnits(state).flatMap(({ name, unit }) =>
    unit.attempts.slice(0, isBroken(unit) ? -1 : undefined).flatMap((attempt) => {
      const { verdict, number } = attempt;
      if (!verdict || verdict.cause === 'succeeded') return [];
      return html`<tr><td>${name}</td><td>${number}</td><td><span class="pill ${lookOf(attempt)}">${verdict.cause}</span></td>
<td>${verdict.message} ${link(sparkLink(links, attempt), 'History Server')}${logHtml(verdict.logTail, false)}</td></tr>`;
    }),
  );
  return tableHtml(['Stage', 'Attempt', 'Cause', 'Evidence'], rows);
}

function notesHtml({ state }: RunSnapshot): Html | undefined {
  const rows = namedUnits(state)
    .filter(({ unit }) => (unit.notice ?? unit.note) && !isBroken(unit) && unit.status !== 'upstream-failed')
    .map(
      ({ name, unit }) =>
        html`<tr><td>${name}</td><td><span class="pill ${unit.status}">${unit.status}</span></td><td>${remarkOf(unit)}</td></tr>`,
    );
  return tableHtml(['Stage', 'State', 'Why'], rows);
}

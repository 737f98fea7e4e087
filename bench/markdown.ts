import { OURS } from './contenders/ours.ts';
import { type Figure, figureText, KEYS, MEASURES, type Results, rounded } from './results.ts';

const table = (head: string[], rows: string[][]): string =>
  rows.length === 0 ? '' : [head, head.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');

const displayName = (entrant: string): string => (entrant === OURS ? 'sparkdag' : entrant);

function cell(figure: Figure | undefined): string {
  if (!figure) return 'not run';
  const { samples, size } = figure;
  const spread = samples.length > 1 ? ` (${rounded(Math.min(...samples))} to ${rounded(Math.max(...samples))})` : '';
  return `**${figureText(figure)}**${spread}, ${samples.length} × ${size}`;
}

function comparison(results: Results): string {
  const keys = KEYS.slice(0, KEYS.indexOf('growth')).filter((key) => results[key]);
  const entrants = new Set(keys.flatMap((key) => Object.keys(results[key]!.figures)));
  return table(
    ['Median (range), rounds × drivers', ...keys.map((key) => `\`${key}\`, ${MEASURES[key].unit}`)],
    [...entrants].map((name) => [displayName(name), ...keys.map((key) => cell(results[key]!.figures[name]))]),
  );
}

function alone(results: Results): string {
  const rows = (['scale', 'growth', 'share'] as const).flatMap((key) => {
    const figure = results[key]?.figures[OURS];
    if (!figure) return [];
    const details = Object.entries(figure.details ?? {}).map(
      ([name, value]) => `${name} ${[value].flat().map(rounded).join(' and ')}`,
    );
    const { title, unit } = MEASURES[key];
    return [[`\`${key}\`: ${title} (${unit})`, figureText(figure), rounded(figure.size), details.join(', ')]];
  });
  return table(['Measure', 'sparkdag', 'Drivers', 'Details'], rows);
}

function surface(results: Results): string {
  const millis: Record<string, Record<string, number>> = results.surface?.figures[OURS]?.details?.millis ?? {};
  const rows = Object.entries(millis).map(([call, byInput]) => [
    `\`${call}\``,
    Object.entries(byInput)
      .map(([input, value]) => `${input}: **${rounded(value)}**`)
      .join('; '),
  ]);
  return table(['Command or call', 'Milliseconds'], rows);
}

export function toMarkdown(results: Results): string {
  const { machine, servers, date, quick, loadAtStart, settings, failures } = results.about;
  const { ours, peers } = results.fanout ?? {};
  const targets = KEYS.flatMap((key) =>
    (results[key]?.targets ?? []).map((one) => [
      `\`${key}\``,
      one.target,
      one.measured,
      one.met ? 'met' : '**not met**',
    ]),
  );
  const list = (items: Record<string, string>, prefix = '') =>
    Object.entries(items)
      .map(([name, text]) => `- ${prefix}${displayName(name)}: ${text}`)
      .join('\n');
  return [
    `Measured on ${date}${quick ? ' at the sizes of `--quick`' : ''}: ${machine}, load ${rounded(loadAtStart)} at the start, ${servers} servers.`,
    servers === 'emulated' && 'Emulation slows Temporal and not Airflow. The figures are not corrected for that.',
    comparison(results),
    ours && peers?.floor && `In a fan-out sparkdag reaches ${rounded((100 * ours) / peers.floor)}% of the floor.`,
    alone(results),
    surface(results),
    table(['Measure', 'Target', 'Measured', 'Result'], targets),
    list(settings),
    list(failures, 'Not measured, '),
  ]
    .filter(Boolean)
    .join('\n\n');
}

import { OURS } from './contenders/ours.ts';
import { bestPeer, figureText, type Key, MEASURES, median, type Result, type Results } from './results.ts';

const CHARTED: Key[] = ['handoff', 'fanout', 'cpu', 'memory', 'recovery'];
const PANEL = { width: 380, height: 116, label: 92, bar: 170, row: 22 };
const MARGIN = 18;

function panel(key: Key, result: Result): string[] {
  const bars = [
    ['sparkdag', OURS],
    ['Best Airflow', bestPeer(key, result, 'airflow')],
    ['spark-submit', bestPeer(key, result, 'spark-submit')],
  ].flatMap(([label, name = '']) => (result.figures[name] ? [{ label, name, figure: result.figures[name] }] : []));
  const longest = Math.max(...bars.map(({ figure }) => median(figure.samples)));
  const better = key === 'fanout' ? 'more' : 'less';
  return [
    `<text y="12" font-weight="600">${MEASURES[key].title}</text>`,
    `<text y="28" font-size="11" fill="#59636e">${result.unit}, ${better} is better</text>`,
    ...bars.flatMap(({ label, name, figure }, index) => {
      const y = 36 + index * PANEL.row;
      const width = Math.max(1, Math.round((median(figure.samples) / longest) * PANEL.bar));
      const fill = name === OURS ? '#0969da' : '#afb8c1';
      return [
        `<text y="${y + 12}">${label}</text>`,
        `<rect x="${PANEL.label}" y="${y}" width="${width}" height="15" fill="${fill}"/>`,
        `<text x="${PANEL.label + width + 6}" y="${y + 12}">${figureText(figure)}</text>`,
      ];
    }),
  ];
}

/** A panel of bars for each measure, on a linear scale of its own. */
export function toChart(results: Results): string {
  const keys = CHARTED.filter((key) => results[key]);
  const width = 2 * PANEL.width + MARGIN;
  const height = Math.ceil(keys.length / 2) * PANEL.height + MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="#1f2328">`,
    '<title>sparkdag beside Airflow and spark-submit</title>',
    '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
    ...keys.flatMap((key, index) => [
      `<g transform="translate(${MARGIN + (index % 2) * PANEL.width} ${MARGIN + (index >> 1) * PANEL.height})">`,
      ...panel(key, results[key]!),
      '</g>',
    ]),
    '</svg>\n',
  ].join('\n');
}

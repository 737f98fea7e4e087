import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import { dirname } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../src/problems.ts';
import { startBed } from '../test/support/bed.ts';
import { toChart } from './chart.ts';
import { note, SPARK } from './contender.ts';
import { airflowDefault, airflowDeferred, airflowTuned } from './contenders/airflow/index.ts';
import { AIRFLOW_PACKAGES } from './contenders/airflow/install.ts';
import { floor } from './contenders/floor.ts';
import { OURS, ours } from './contenders/ours.ts';
import { sparkSubmit } from './contenders/spark-submit.ts';
import { type Recorder, runDuels, type Selection } from './duels.ts';
import { toMarkdown } from './markdown.ts';
import { growth } from './measures/growth.ts';
import { scale } from './measures/scale.ts';
import { share } from './measures/share.ts';
import { surface } from './measures/surface.ts';
import { figureText, KEYS, type Key, MEASURES, type Results, withFigure } from './results.ts';
import { targetsOf } from './targets.ts';

const CONTENDERS = [ours, airflowTuned, airflowDeferred, sparkSubmit, floor, airflowDefault];
const ENTRANTS = CONTENDERS.flatMap(({ entrants }) => entrants.map(({ name }) => name));
const SOLOS = { growth, share, surface, scale };
const USUAL_KEYS = KEYS.filter((key) => key !== 'share' && key !== 'surface');

const listOf = (known: string[], matches: (name: string, word: string) => boolean) => (text: string) => {
  const words = text.split(',');
  const unknown = words.find((word) => !known.some((name) => matches(name, word)));
  if (unknown !== undefined) throw new InvalidArgumentError(`"${unknown}" is none of ${known.join(', ')}.`);
  return known.filter((name) => words.some((word) => matches(name, word)));
};

function count(text: string): number {
  if (!/^[1-9]$/.test(text)) throw new InvalidArgumentError('Write a whole number from 1 to 9.');
  return Number(text);
}

const options = new Command('npm run bench --')
  .description('Measures sparkdag beside its peers, on a sandbox of its own, and prints Markdown tables.')
  .option('--json <file>', 'write the results here, as they come')
  .option('--quick', 'small sizes, one round, and Airflow only at its best settings')
  .option(
    '--only <keys>',
    `measures, with commas (default: ${USUAL_KEYS}; also share,surface)`,
    listOf(KEYS, Object.is),
  )
  .option(
    '--contenders <names>',
    `names or their beginnings, with commas: ${ENTRANTS.join(', ')}`,
    listOf(ENTRANTS, (name, word) => name.startsWith(word)),
  )
  .option('--rounds <count>', 'default: 3, or 1 with --quick', count)
  .option('--chart <file>', 'draw the results as SVG')
  .option('--from <file>', 'start from these results, and measure only what --only or --contenders names')
  .parse()
  .opts<{
    json?: string;
    quick?: boolean;
    only?: Key[];
    contenders?: string[];
    rounds?: number;
    chart?: string;
    from?: string;
  }>();

const results: Results = options.from
  ? JSON.parse(readFileSync(options.from, 'utf8'))
  : {
      about: {
        date: new Date().toISOString().slice(0, 10),
        machine: `${availableParallelism()} cores (${cpus()[0]?.model}, ${process.arch}), ${Math.round(totalmem() / 2 ** 30)} GiB`,
        servers: process.arch === 'x64' ? 'native' : 'emulated',
        quick: options.quick ?? false,
        loadAtStart: loadavg()[0],
        packages: [`node ${process.version}`, SPARK, ...AIRFLOW_PACKAGES],
        settings: {},
        failures: {},
      },
    };

function save(): void {
  if (options.json) writeFileSync(options.json, `${JSON.stringify(results, null, 2)}\n`);
}

const record: Recorder = (key, { name, settings }, figure) => {
  const result = withFigure(key, results[key], name, figure);
  results[key] = { ...result, targets: targetsOf(key, result) };
  results.about.settings[name] = settings;
  note(`${key}, ${name}: ${figureText(figure)} ${MEASURES[key].unit}`);
  save();
};

/** A part that fails is reported, and the rest still run. */
async function attempt(part: string, work: () => Promise<void>): Promise<void> {
  delete results.about.failures[part];
  await work().catch((error: unknown) => {
    note(`${part} failed: ${error instanceof Error ? error.stack : error}`);
    results.about.failures[part] = messageOf(error).split('\n')[0]!;
    process.exitCode = 1;
    save();
  });
}

async function measure(selection: Selection): Promise<void> {
  const sandbox = await startBed();
  note(`The sandbox is up in ${dirname(sandbox.linkFile)}`);
  try {
    for (const contender of CONTENDERS) {
      const names = contender.entrants.map(({ name }) => name).filter(selection.wants);
      if (names.length > 0) await attempt(names.join(', '), () => runDuels(sandbox, contender, selection, record));
    }
    for (const [key, solo] of Object.entries(SOLOS)) {
      if (!selection.keys.includes(key as Key) || !selection.wants(OURS)) continue;
      await attempt(key, async () => record(key as Key, ours.entrants[0]!, await solo(sandbox, selection)));
    }
  } finally {
    await sandbox.stop();
  }
}

save();
if (!options.from || options.only || options.contenders) {
  const { only = USUAL_KEYS, quick = false, rounds = quick ? 1 : 3 } = options;
  const contenders = options.contenders ?? ENTRANTS.filter((name) => !(quick && name.endsWith('-default')));
  await measure({ keys: only, wants: (name) => contenders.includes(name), quick, rounds });
}
if (options.chart) writeFileSync(options.chart, toChart(results));
// `scale` leaves its connections open.
process.stdout.write(`${toMarkdown(results)}\n`, () => process.exit());

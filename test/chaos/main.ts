import { writeFileSync } from 'node:fs';
import { Command, Option } from 'commander';
import { runChaos } from './chaos.ts';
import { FAULTS } from './faults.ts';

const options = new Command('npm run test:chaos --')
  .option('--seed <n>', 'fixes the runs and the order of faults', Number, Date.now() % 100_000)
  .option('--runs <n>', 'how many runs', Number, 200)
  .option('--hits <n>', 'how often each kind of fault must hit a live driver', Number, 5)
  .option('--settle <seconds>', 'a run is hung if it is open this long after the last fault', Number, 240)
  .option('--worker-log <file>', "keep the workers' output")
  .addOption(new Option('--kinds <kind...>', 'only these faults').choices(Object.keys(FAULTS)))
  .addOption(
    new Option('--break <safeguard>', 'break the product, to see the judge fail').choices(['adoption', 'fencing']),
  )
  .parse()
  .opts();

const { seed, hits, kinds } = options;
console.log(`Seed ${seed}`);
const outcome = await runChaos({
  seed,
  hits,
  kinds,
  runs: options.runs,
  sabotage: options.break,
  settleMs: options.settle * 1000,
  log: console.log,
});
if (options.workerLog) writeFileSync(options.workerLog, outcome.workerOutput);

console.log(`\n${outcome.runs} runs, ${outcome.drivers} drivers. Faults that hit a live driver:`);
for (const [kind, count] of Object.entries(outcome.injected))
  console.log(`  ${count} ${kind}${count < hits ? ` (TOO FEW: ${hits} are needed)` : ''}`);
console.log('\nFound:');
for (const [kind, found] of Object.entries(outcome.findings)) {
  console.log([`  ${found.length} ${kind}`, ...found.slice(0, 10).map((one) => `      ${one}`)].join('\n'));
}
const isClean =
  Object.values(outcome.findings).flat().length === 0 &&
  Object.values(outcome.injected).every((count) => count >= hits);
process.exit(isClean ? 0 : 1);

import type { Command } from 'commander';
import { loadProject } from '../../config/load.ts';
import { examine, type GroupFinding } from '../../doctor/index.ts';
import { type CommonOptions, configOption, jsonOption, print, printJson } from '../options.ts';

export default (command: Command): void => {
  command
    .option('--smoke', 'also run, evict and recover a small Spark job, and send a test alert to every channel')
    .addOption(configOption())
    .addOption(jsonOption())
    .action(run);
};

async function run({ config, json, smoke }: CommonOptions & { smoke?: boolean }): Promise<void> {
  const findings: GroupFinding[] = [];
  for await (const finding of examine(await loadProject(config), { smoke })) {
    if (!json) show(finding, findings.at(-1));
    findings.push(finding);
  }
  const count = (status: GroupFinding['status']) => findings.filter((each) => each.status === status).length;
  if (json) printJson({ ok: count('error') === 0, findings });
  else print(`\nErrors: ${count('error')}. Warnings: ${count('warning')}. Not checked: ${count('unchecked')}.`);
  if (count('error') > 0) process.exitCode = 1;
}

function show({ group, status, message, fix }: GroupFinding, previous: GroupFinding | undefined): void {
  if (group !== previous?.group) print(previous ? `\n${group}` : group);
  print(`  ${status.padEnd(10)} ${message}`);
  if (fix) print(`  ${''.padEnd(10)} Fix: ${fix}`);
}

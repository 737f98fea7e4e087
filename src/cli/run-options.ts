import { InvalidArgumentError, Option } from 'commander';

export const RUN_ARGUMENT = "a run's id, or a DAG's name for its latest run";

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** An option that may be given several times. */
export const repeatedOption = (flags: string, description: string): Option =>
  new Option(flags, `${description} (repeatable)`).argParser(collect);

export const runDateOption = (): Option =>
  new Option('--date <date>', "the DAG's run of this date: YYYY-MM-DD, or a tick's full time");

export const tagsOption = (): Option => repeatedOption('--tag <tag>', 'only DAGs with this tag');

export const waitOption = (): Option =>
  new Option('--wait', 'show the stages until the run ends, and exit 1 unless it succeeds');

export type Pair = [name: string, value: string];

function addParam(text: string, earlier: Pair[] = []): Pair[] {
  const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('Write name=value.');
  if (earlier.some(([other]) => other === name))
    throw new InvalidArgumentError(`It is given twice. Write a list as JSON: ${name}='["a","b"]'.`);
  return [...earlier, [name, value]];
}

export const paramOption = (): Option =>
  new Option('--param <name=value>', 'a param; write numbers, booleans and lists as JSON (repeatable)').argParser(
    addParam,
  );

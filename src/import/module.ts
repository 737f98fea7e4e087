import { isDeepStrictEqual } from 'node:util';
import { Code, Commented, comment, isIdentifier, isRecord, OfRun, print, quote } from './code.ts';
import { DATE_HELPERS } from './dates.ts';
import {
  claimName,
  compact,
  type Fields,
  type Imported,
  type ImportedDag,
  type ImportedJob,
  type Note,
} from './imported.ts';
import { Inputs, isComputed, paramCode } from './inputs.ts';
import type { Placeholders } from './placeholders.ts';

const STAGE_ORDER =
  `forEach appName main class args expandVariables image imagePullPolicy imagePullSecrets sparkVersion namespace
  serviceAccount proxyUser timeZone jars pyFiles files archives packages excludePackages repositories confFiles s3
  hadoopConfigMap kerberos env labels annotations nodeSelector affinity tolerations priorityClassName schedulerName
  securityContext volumes driver executor conf restart`.split(/\s+/);
const POD_ORDER =
  'instances image cores cpuRequest cpuLimit memory memoryOverhead memoryOverheadFactor javaOptions'.split(' ');
/** These hold objects that earlier steps made in case they were needed. */
const GROUPS = ['driver', 'executor', 's3', 'kerberos', 'confFiles'];

const ordered = (fields: Fields, order: string[]): Fields => ({
  ...Object.fromEntries(order.map((key) => [key, undefined])),
  ...fields,
});

function stageFields({ fields, conf }: ImportedJob): Fields {
  const groups = GROUPS.map((key) => [
    key,
    isRecord(fields[key]) ? compact(ordered(fields[key], POD_ORDER)) : undefined,
  ]);
  return (
    compact(ordered({ ...fields, ...Object.fromEntries(groups), conf: Object.fromEntries(conf) }, STAGE_ORDER)) ?? {}
  );
}

/** Takes out of several stages the fixed fields on which they all agree. */
function takeShared(stages: Fields[]): Fields {
  const [first = {}, ...others] = stages;
  const shared = Object.entries(first).filter(
    ([field, value]) =>
      others.length > 0 &&
      !isComputed(field) &&
      field !== 'forEach' &&
      others.every((other) => isDeepStrictEqual(other[field], value)),
  );
  for (const stage of stages) for (const [field] of shared) delete stage[field];
  return Object.fromEntries(shared);
}

/** The text of a config module. */
export function printModule({ dags, notes }: Imported, placeholders: Placeholders): string {
  const inputs = new Inputs(
    placeholders,
    dags.flatMap(({ jobs }) => jobs.map(stageFields)),
  );
  const names = new Set<string>();
  const constants = dags.map((dag) => variableFor(dag.name, 'Dag', names));
  const printed = dags.map((dag, index) => printDag(dag, constants[index] as string, inputs, names, placeholders));
  const code = printed.join('\n').replace(/^\s*\/\/.*|'(?:[^'\\\n]|\\.)*'/gm, '');
  const imports = [
    'defineConfig',
    'defineDag',
    ...['env', 'secret', 'z'].filter((name) => new RegExp(`(?<![\\w.])${name}[(.]`).test(code)),
  ];
  return `${[
    notes.map((note) => comment(placeholders.sample(note))).join('\n'),
    `import { ${imports.join(', ')} } from 'sparkdag';`,
    ...inputs.declarations(),
    ...Object.entries(DATE_HELPERS).flatMap(([name, helper]) => (printed.join().includes(`${name}(`) ? helper : [])),
    ...printed,
    `export default defineConfig(${print({ dags: constants.map((name) => new Code(name)) }, quote, '', 28)});`,
  ].join('\n\n')}\n`;
}

/** The suffix keeps it apart from keywords and imports. */
function variableFor(name: string, suffix: string, taken: Set<string>): string {
  const words = name.match(/[\p{L}\d]+/gu) ?? [];
  const camel = words
    .map((word, index) => word.charAt(0)[index > 0 ? 'toUpperCase' : 'toLowerCase']() + word.slice(1))
    .join('');
  return claimName(isIdentifier(camel) ? camel + suffix : `imported${suffix}`, taken).replace('-', '');
}

function printDag(
  dag: ImportedDag,
  constant: string,
  inputs: Inputs,
  names: Set<string>,
  placeholders: Placeholders,
): string {
  const stages = dag.jobs.map(stageFields);
  const defaults = takeShared(stages);
  const isCommon = (note: Note) =>
    stages.length > 1 &&
    (!note.at || note.at in defaults) &&
    dag.jobs.every(({ notes }) => notes.some((other) => isDeepStrictEqual(other, note)));
  const common = dag.jobs[0]?.notes.filter(isCommon) ?? [];
  const { computed, needsRun, params, required, assumptions } = inputs.forDag(stages);
  const switches = new Map(dag.jobs.flatMap((job) => (job.switch ? [[job.switch.param, job.switch.line]] : [])));
  for (const [param, line] of switches) {
    const remark = `The condition on line ${line} decided this. Write it in \`when\`, and the param can go.`;
    params[param] = new Commented(new Code('z.boolean()'), [remark]);
  }

  /** Puts each note above its field. Returns the comment that the others make. */
  const annotate = (fields: Fields, notes: Note[], indent: string): string => {
    const textsAt = (isWanted: (at: string) => boolean) => [
      ...new Set(notes.filter(({ at = '' }) => isWanted(at)).map(({ text }) => placeholders.sample(text))),
    ];
    for (const [key, value] of Object.entries(fields)) {
      const above = textsAt((at) => at === key);
      if (value !== undefined && above.length > 0) fields[key] = new Commented(value, above);
    }
    return textsAt((at) => fields[at] === undefined)
      .map((text) => `${comment(text, indent)}\n`)
      .join('');
  };

  const hasParams = Object.keys(params).length > 0;
  const options: Fields = {
    name: dag.name,
    schedule: dag.schedule && { ...dag.schedule, paused: true },
    params: hasParams ? new Code(`z.object(${print(params, quote, '    ')})`) : undefined,
  };
  const shared = { ...defaults };
  const aboutAllStages = annotate(shared, common, '');
  if (compact(shared)) options.defaults = new Code(print(shared, inputs.fixed, '    ', 14));
  const paused = `It starts paused, since the old system may still run it. Stop that, then run \`sparkdag resume ${dag.name}\`.`;
  const dagNotes = [
    ...dag.notes,
    ...assumptions.map((text) => ({ text })),
    ...(dag.schedule ? [{ at: 'schedule', text: paused }] : []),
    ...(dag.schedule && required.length > 0
      ? [{ at: 'schedule', text: `Add \`params\` here, with ${required.join(', ')}.` }]
      : []),
  ];
  const head = annotate(options, dagNotes, '') + aboutAllStages;

  const awaited = new Set(dag.jobs.flatMap(({ after }) => after));
  const handles = dag.jobs.map(({ name }, index) => (awaited.has(index) ? variableFor(name, 'Stage', names) : ''));
  const indent = '    ';
  const body = dag.jobs.map((job, index) => {
    const entries = Object.entries(stages[index] as Fields).map(([field, value]) => {
      const [printable, string] = isComputed(field)
        ? [needsRun(value) ? new OfRun(value) : value, computed]
        : [value, inputs.fixed];
      return [field, new Code(print(printable, string, `${indent}  `, `${indent}  ${field}: `.length))];
    });
    const after = job.after.map((earlier) => new Code(handles[earlier] as string));
    const trigger = job.after.some((earlier) => dag.jobs[earlier]?.switch) ? 'noneFailed' : undefined;
    const when = job.switch && new OfRun(new Code(paramCode(job.switch.param)));
    const fields: Fields = { ...compact({ after, trigger, when }), ...Object.fromEntries(entries) };
    const above = annotate(
      fields,
      job.notes.filter((note) => !isCommon(note)),
      indent,
    );
    const start = `${indent}${handles[index] && `const ${handles[index]} = `}dag.spark(${quote(job.name)}, `;
    return `${above}${start}${print(fields, quote, indent, start.length + 2)});`;
  });
  return `${head}export const ${constant} = defineDag(\n  ${print(options, quote, '  ')},\n  (dag) => {\n${body.join('\n\n')}\n  },\n);`;
}

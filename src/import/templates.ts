import { SparkdagError } from '../problems.ts';
import { dateCode, INTERVAL_END, INTERVAL_START, type Moment, RUN_DATE } from './dates.ts';
import type { Placeholder, Placeholders } from './placeholders.ts';

const DAY = '%Y-%m-%d';
const FORMATS: Record<string, string> = {
  ds: DAY,
  ds_nodash: '%Y%m%d',
  ts: '%FT%T+00:00',
  ts_nodash: '%Y%m%dT%H%M%S',
  ts_nodash_with_tz: '%Y%m%dT%H%M%S+0000',
};
const SHIFTED: Record<string, Moment> = {
  '': INTERVAL_START,
  next_: INTERVAL_END,
  yesterday_: { ...INTERVAL_START, days: -1 },
  tomorrow_: { ...INTERVAL_START, days: 1 },
};
const TIMES: Record<string, Moment> = {
  data_interval_start: INTERVAL_START,
  logical_date: INTERVAL_START,
  execution_date: INTERVAL_START,
  data_interval_end: INTERVAL_END,
  next_execution_date: INTERVAL_END,
};

const AIRFLOW_DATES =
  "Dates are read as in Airflow 2, in UTC: `ds` and the logical date are the start of the interval, so a daily run gets the day before its tick. Give the DAG the schedule that it had in Airflow. If `ds` was the day of the tick, as with Airflow 3's default cron timetable, write run.interval.end for run.interval.start.";
const DOLPHIN_DATES =
  "DolphinScheduler's dates count from run.date, so give the DAG the schedule and zone that it had.";

/** Spark fills these in itself. */
const SPARK_OWN = /^(APP_ID|EXECUTOR_ID|SPARK_VERSION)$/;
const CONTROL =
  /\{%|\{\{-?\s*(if|else|end|range|with|include|template|define|toYaml)\b|\{\{[^}]*\|\s*(toYaml|n?indent)\b/;

/** Vault's agent fills in the value of this annotation, in the pod. */
const VAULT_TEMPLATE = /^( *)["']?vault\.hashicorp\.com\/agent-inject-template-.*(?:\n\1 .*|\n(?=\n))*/gm;
const KEPT_BRACES = '\uFDD2';

/** Marks what Jinja, Helm or DolphinScheduler would have filled in before anything else read the file. */
export function markTemplates(text: string, placeholders: Placeholders): string {
  const source = text
    .replace(VAULT_TEMPLATE, (block) => block.replaceAll('{{', KEPT_BRACES))
    .replace(/(?<!\$)\{#.*?#\}/gs, (comment) => comment.replace(/[^\n]/g, ''));
  const control = source
    .split('\n')
    .findIndex((line) => !/^\s*#/.test(line) && CONTROL.test(line.replace(/\$\{/g, '')));
  if (control >= 0) {
    throw new SparkdagError(
      `line ${control + 1}: this part of the template decides what the file holds, which cannot be known here. Render the template, as \`helm template\` or \`airflow tasks render\` does, or keep one branch, and import that.`,
    );
  }
  return source
    .replace(/\$?\{\{-?\s*(.+?)\s*-?\}\}/g, (written, expression: string) =>
      SPARK_OWN.test(expression) ? written : placeholders.mark(templatePlaceholder(expression)),
    )
    .replace(/\$\{system\.biz\.(cur)?date\}/g, (origin, current) =>
      placeholders.mark(dolphinDate(origin, 'yyyyMMdd', current ? 0 : -1)),
    )
    .replace(/\$\[(yyyy[-/]?MM[-/]?dd)([+-]\d+)?\]/g, (origin, format: string, days = '0') =>
      placeholders.mark(dolphinDate(origin, format, Number(days))),
    )
    .replaceAll(KEPT_BRACES, '{{');
}

/** Marks what envsubst would have filled in. `$(NAME)` is Kubernetes' own, and `${spark.x}` and `${env:X}` are Spark's. */
export const markVariables = (text: string, placeholders: Placeholders): string =>
  text.replace(
    /(?<!\$)\$\{([A-Za-z_]\w*)(?::?[-=]([^}\n]*))?\}|(?<![\w$])\$([A-Z][A-Z\d_]+)\b/g,
    (source, braced?: string, fallback?: string, bare?: string) => {
      const name = braced ?? bare ?? '';
      return placeholders.mark({ name, origin: `$${name}`, source, fallback, isVariable: true });
    },
  );

function dolphinDate(origin: string, format: string, days: number): Placeholder {
  const code = dateCode({ ...RUN_DATE, days }, format.replace('yyyy', '%Y').replace('MM', '%m').replace('dd', '%d'));
  return { name: 'date', origin, code, assumption: DOLPHIN_DATES };
}

function templatePlaceholder(written: string): Placeholder {
  const expression = written.replace(/\\?"|''/g, "'").replace(/\s*\|\s*(quote|string|int|safe)\b/g, '');
  const code = airflowDate(expression);
  if (code) return { name: 'date', origin: `{{ ${expression} }}`, code, assumption: AIRFLOW_DATES };
  const [, subject = expression, quoted, bare] =
    /^(.*?)\s*(?:\|\s*default[ (]|\bor )\s*(?:'([^']*)'|([\d.]+))\)?$/.exec(expression) ??
    /^(.*\.get\('[^']*')\s*,\s*(?:'([^']*)'|([\d.]+))\)$/.exec(expression) ??
    [];
  const path = subject.replace(/(?:\[|\.get\()'([\w.-]+)'[\])]?/g, '.$1');
  const [, name] = /^(?:params|var\.value|var\.json|dag_run\.conf|\.Values)?\.?([\w.-]+)$/.exec(path) ?? [];
  if (name) return { name, origin: `{{ ${path} }}`, fallback: quoted ?? bare };
  // Quoted parts may be credentials.
  const outline = expression.replace(/'[^']*'/g, "'…'");
  return {
    name:
      outline
        .match(/[A-Za-z]\w*/g)
        ?.slice(0, 3)
        .join('_') ?? '',
    origin: `{{ ${outline} }}, which was not worked out`,
    source: written,
  };
}

function airflowDate(expression: string): string | undefined {
  const [, added, more = '0'] = /^macros\.ds_add\(\s*(\w+)\s*,\s*([+-]?\d+)\s*\)$/.exec(expression) ?? [];
  const [, prefix = '', stamp] = /^(next_|yesterday_|tomorrow_)?(ds|ts)\w*$/.exec(added ?? expression) ?? [];
  if (stamp) {
    const moment = SHIFTED[prefix] as Moment;
    const format = FORMATS[(added ?? expression).slice(prefix.length)];
    return format && dateCode({ ...moment, days: moment.days + Number(more) }, format);
  }
  const [, name = '', sign = '', days = '0', rest = ''] =
    /^\(?(\w+)(?:\s*([+-])\s*macros\.timedelta\((?:days=)?(\d+)\))?\)?(.*)$/.exec(expression) ?? [];
  if (!Object.hasOwn(TIMES, name)) return undefined;
  const format =
    /^\.strftime\('([^']*)'\)$/.exec(rest)?.[1] ??
    FORMATS[/^\s*\|\s*([dt]s\w*)$/.exec(rest)?.[1] ?? ''] ??
    { '.isoformat()': FORMATS.ts, '.date()': DAY, '.to_date_string()': DAY, '': '%F %T+00:00' }[rest];
  return format && dateCode({ ...(TIMES[name] as Moment), days: Number(sign + days) }, format);
}

import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { closest } from 'fastest-levenshtein';
import { checkDag } from '../dag/check.ts';
import { type Dag, defineDag } from '../dag/define.ts';
import { problemsOf } from '../dag/zod-problems.ts';
import { formatProblem, isError, type Problem, SparkdagError } from '../problems.ts';
import { type Config, configSchema } from './define.ts';
import { findSandbox, type SandboxLink } from './sandbox-link.ts';

/** A config whose own fields are valid. Each DAG is checked when it is first needed, so one bad DAG stops no other. */
export class Project {
  /** The installation's name and Temporal task queue. */
  readonly name: string;
  readonly dags: readonly Dag[];
  /** Each of the config's `jobs`, as a DAG of one stage of the same name. */
  readonly jobs: readonly Dag[];
  private found: { sandbox: SandboxLink | undefined } | undefined;
  private readonly checked = new Map<Dag, Problem[]>();

  /** `dir` is what paths in the config are relative to. A job that came from elsewhere may read no file there. */
  constructor(
    readonly config: Config,
    readonly dir: string,
    private readonly files: 'local' | 'none' = 'local',
  ) {
    const problems = problemsOf(configSchema, config, '');
    if (Array.isArray(config.dags)) {
      for (const [index, dag] of config.dags.entries()) {
        if (!Array.isArray(dag?.stages))
          problems.push({ path: `dags[${index}]`, message: 'expected the result of defineDag', severity: 'error' });
      }
    }
    if (problems.length > 0) throw new SparkdagError(`The config is invalid:\n${bulleted(problems)}`);
    this.name = config.name ?? 'sparkdag';
    this.dags = config.dags ?? [];
    this.jobs = Object.entries(config.jobs ?? {}).map(([name, job]) =>
      defineDag({ name }, (dag) => void dag.spark(name, job as never)),
    );
  }

  /** Looked for when first needed, since `sparkdag dev` loads the config while its servers start. It never changes. */
  get sandbox(): SandboxLink | undefined {
    this.found ??= { sandbox: findSandbox(this.dir) };
    return this.found.sandbox;
  }

  /** A DAG's errors and warnings. Paths start with its name. */
  problemsOf(dag: Dag): Problem[] {
    let problems = this.checked.get(dag);
    if (!problems) {
      problems = checkDag(dag, { ...this.config, dags: this.dags, readFile: this.readFile });
      this.checked.set(dag, problems);
    }
    return problems;
  }

  isValid(dag: Dag): boolean {
    return !this.problemsOf(dag).some(isError);
  }

  /** The valid DAG of this name. */
  dag(name: string): Dag {
    return this.valid(this.named(this.dags, 'DAG', name));
  }

  job(name: string): Dag {
    return this.valid(this.named(this.jobs, 'job', name));
  }

  valid(dag: Dag): Dag {
    if (this.isValid(dag)) return dag;
    throw new SparkdagError(`"${dag.name}" is invalid:\n${bulleted(this.problemsOf(dag).filter(isError))}`);
  }

  readonly readFile = (path: string): Uint8Array => {
    if (this.files === 'none') throw new SparkdagError(`${path} was not sent with the job. Submit it again`);
    try {
      return readFileSync(resolve(this.dir, path));
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      throw new SparkdagError(
        `cannot read ${path} beside the config (${code}). For a file inside the image, write local:///path`,
      );
    }
  };

  private named(candidates: readonly Dag[], noun: string, name: string): Dag {
    const found = candidates.find((dag) => dag.name === name);
    if (found) return found;
    const names = candidates.map((dag) => String(dag.name));
    if (names.length === 0) throw new SparkdagError(`There is no ${noun} "${name}": the config defines none.`);
    const listed = [...new Set([closest(name, names), ...names])].slice(0, 30);
    throw new SparkdagError(
      `There is no ${noun} "${name}". Use one of: ${listed.join(', ')}${names.length > listed.length ? ', …' : '.'}`,
    );
  }
}

const SHOWN_PROBLEMS = 50;

function bulleted(problems: Problem[]): string {
  const lines = problems.slice(0, SHOWN_PROBLEMS).map((problem) => `  ${formatProblem(problem)}`);
  if (problems.length > SHOWN_PROBLEMS)
    lines.push(`  and ${problems.length - SHOWN_PROBLEMS} more, which \`sparkdag check\` lists`);
  return lines.join('\n');
}

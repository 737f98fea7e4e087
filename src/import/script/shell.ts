import { isDeepStrictEqual } from 'node:util';
import {
  type Assignment,
  type Command,
  type CommandExpansionPart,
  type Function as FunctionNode,
  parse,
  type SyntaxNode,
} from 'unbash';
import { SparkdagError } from '../../problems.ts';
import type { Placeholders } from '../placeholders.ts';
import { either } from './branches.ts';
import { expandText, expandWord, type Scope, type Value, variable } from './words.ts';

/** One spark-submit that the script would run. */
export interface SubmitCall {
  line: number;
  argv: string[];
  /** The variables that it would get from the script. */
  variables: Record<string, string>;
  /** Indexes of the calls that end before it starts. */
  after: number[];
  /** The line of the condition or loop that decides whether it runs. */
  conditionLine: number | undefined;
}

const SUBMIT = /(^|\/)spark\d?[-_]?submit(_?(cmd|bin|path))?(\.sh)?$/i;
const WRAPPERS = /(^|\/)(exec|nohup|time|timeout|env|sudo|nice|command|flock|kubectl|docker|ssh)$/;
const DECLARATIONS = ['export', 'local', 'declare', 'typeset', 'readonly'];
/** They print, test or set options, and leave nothing to carry over. */
const QUIET = new Set('echo printf set cd true false : [ test shopt date dirname basename pwd which'.split(' '));
const MOST_STEPS = 100_000;
const MOST_DEPTH = 200;

/** Follows a script's variables, functions and loops on paper. It starts no program and opens no file. */
export class Shell implements Scope {
  readonly calls: SubmitCall[] = [];
  /** The lines of the other programs that it runs, by name. */
  readonly otherCommands = new Map<string, Set<number>>();
  readonly notes = new Set<string>();
  readonly unknownNames = new Set<string>();
  variables = new Map<string, Value>([['PWD', '.']]);
  positional: string[] | undefined;
  shifted = 0;
  line = 1;
  readonly exported = new Set<string>();
  private readonly functions = new Map<string, FunctionNode>();
  private finished: number[] = [];
  private inBackground: number[] = [];
  private conditionLine: number | undefined;
  /** The way being followed has met `exit` or `return`. */
  private hasLeft = false;
  private isReturning = false;
  /** Inside `eval` and backticks, positions are not the file's. */
  private isNested = false;
  private steps = 0;
  private depth = 0;

  constructor(
    private readonly source: string,
    readonly placeholders: Placeholders,
  ) {
    const script = parse(source);
    const [error] = script.errors ?? [];
    if (error) {
      const reason = error.message.replace(/(['"`]).{12,}\1/g, '…');
      throw new SparkdagError(
        `line ${this.lineAt(error.pos)}: this is not valid shell (${reason}). Check it with \`bash -n\`.`,
      );
    }
    this.run(script);
  }

  note(text: string): void {
    this.notes.add(text);
  }

  substitute({ script }: CommandExpansionPart): string[] | undefined {
    const [only, ...more] = script?.commands ?? [];
    return this.nested(() => {
      const outer = { variables: new Map(this.variables), hasLeft: this.hasLeft };
      const words =
        only?.command.type === 'Command' && more.length === 0 ? this.command(only.command) : void this.run(script);
      Object.assign(this, outer);
      return words;
    });
  }

  private nested<T>(follow: () => T): T {
    const { isNested } = this;
    this.isNested = true;
    const result = follow();
    this.isNested = isNested;
    return result;
  }

  private lineAt(position: number): number {
    return this.source.slice(0, position).split('\n').length;
  }

  private run(node: SyntaxNode | undefined): void {
    if (!node || this.hasLeft) return;
    if (++this.steps > MOST_STEPS || ++this.depth > MOST_DEPTH) {
      throw new SparkdagError(
        `line ${this.line}: the script loops or recurses too far to follow. Import a shorter one.`,
      );
    }
    if (!this.isNested) this.line = this.lineAt(node.pos);
    this.follow(node);
    this.depth--;
  }

  private follow(node: SyntaxNode): void {
    const { line } = this;
    switch (node.type) {
      case 'Script':
      case 'CompoundList':
      case 'Pipeline':
        for (const command of node.commands) this.run(command);
        break;
      case 'Statement': {
        const { finished } = this;
        this.run(node.command);
        if (!node.background || this.finished === finished) break;
        this.inBackground.push(...this.finished);
        this.finished = finished;
        break;
      }
      case 'AndOr': {
        const [first, ...rest] = node.commands;
        const isTest = first?.type !== 'Command' || ['[', 'test'].includes(first.name?.value ?? '');
        this.run(first);
        const isCertain = !isTest && !node.operators.includes('||');
        if (isCertain) for (const command of rest) this.run(command);
        else this.branch(line, [rest, []]);
        break;
      }
      case 'If':
        this.run(node.clause);
        this.branch(line, [[node.then], ...node.elif.map(({ clause, then }) => [clause, then]), [node.else]]);
        break;
      case 'Case':
        this.branch(line, [
          ...node.items.map(({ body }) => [body]),
          ...(node.items.some(({ pattern }) => pattern[0]?.text === '*') ? [] : [[]]),
        ]);
        break;
      case 'For': {
        const items = node.wordlist?.flatMap((word) => expandWord(word, this));
        const isKnown = items?.length && items.every((item) => !this.placeholders.sole(item) && !/[*{]/.test(item));
        const name = node.name.value;
        for (const item of isKnown ? items : [this.placeholders.mark({ name, origin: `the loop on line ${line}` })]) {
          this.variables.set(name, item);
          if (isKnown) this.run(node.body);
          else this.branch(line, [[node.body]]);
        }
        break;
      }
      case 'While':
        this.branch(line, [[node.clause, node.body], []]);
        break;
      case 'ArithmeticFor':
      case 'Select':
        this.branch(line, [[node.body], []]);
        break;
      case 'Subshell': {
        const variables = new Map(this.variables);
        this.run(node.body);
        Object.assign(this, { variables, hasLeft: false });
        break;
      }
      case 'BraceGroup':
      case 'Coproc':
        this.run(node.body);
        break;
      case 'Redirected':
        this.run(node.command);
        break;
      case 'Function':
        this.functions.set(node.name.value, node);
        break;
      case 'Command':
        this.command(node);
    }
  }

  /** Follows every way through a condition. The last is the one taken when no condition holds. */
  private branch(line: number, ways: (readonly (SyntaxNode | undefined)[])[]): void {
    const { variables, conditionLine } = this;
    const outcomes = ways.flatMap((nodes) => {
      Object.assign(this, { variables: new Map(variables), hasLeft: false, conditionLine: line });
      for (const node of nodes) this.run(node);
      return this.hasLeft ? [] : [this.variables];
    });
    Object.assign(this, { variables, conditionLine, hasLeft: outcomes.length === 0 });
    for (const name of new Set(outcomes.flatMap((outcome) => [...outcome.keys()]))) {
      const values = outcomes.map((outcome) => variable(name, { variables: outcome, placeholders: this.placeholders }));
      variables.set(
        name,
        /^\d/.test(name) ? (outcomes.find((one) => one.has(name))?.get(name) ?? '') : either(name, line, values, this),
      );
    }
  }

  private assign({ name, value, append }: Assignment): void {
    const old = append ? (this.variables.get(name) ?? []) : [];
    if (value.type === 'ArrayValue') {
      this.variables.set(name, [old, value.elements.flatMap((word) => expandWord(word, this))].flat());
      return;
    }
    const text = [old].flat().join(' ') + expandText(value, this, name);
    this.variables.set(name, this.placeholders.named(name, text));
  }

  /** Returns the command's words. */
  private command({ name, prefix, args }: Command): string[] {
    const assignments = prefix.filter((item) => item.type === 'Assignment');
    const isDeclaration = DECLARATIONS.includes(name?.value ?? '');
    if (!name || isDeclaration) {
      for (const item of [...assignments, ...args]) {
        if (item.type === 'Assignment') this.assign(item);
        if (name?.value === 'export') this.exported.add(item.type === 'Assignment' ? item.name : item.value);
      }
      return [];
    }
    const { line } = this;
    const words = [name, ...args].flatMap((word) => (word.type === 'Word' ? expandWord(word, this) : [word.text]));
    const own = assignments.flatMap(({ name: key, value }) =>
      value.type === 'Word' ? [[key, expandText(value, this)]] : [],
    );
    this.line = line;
    this.invoke(words, Object.fromEntries(own));
    return words;
  }

  private submit(argv: string[], own: Record<string, string>): void {
    const { line, finished: after, conditionLine } = this;
    const last = this.calls.at(-1);
    // A loop that repeats one command line is retrying it.
    if (last?.line === line && isDeepStrictEqual(last.argv, argv)) {
      last.conditionLine ??= line;
      return;
    }
    const inherited = [...this.exported, 'SPARK_HOME'].map((key) => [key, this.variables.get(key)]);
    const variables = { ...Object.fromEntries(inherited.filter(([, value]) => typeof value === 'string')), ...own };
    this.finished = [this.calls.push({ line, argv, variables, after, conditionLine }) - 1];
  }

  private invoke(words: string[], own: Record<string, string>): void {
    const [program = '', ...args] = words;
    const plain = (word: string) => this.placeholders.sample(word);
    const at = (WRAPPERS.test(program) ? words : [program]).findIndex((word) => SUBMIT.test(plain(word)));
    const definition = this.functions.get(program);
    if (definition) {
      const { positional } = this;
      this.positional = args;
      this.run(definition.body);
      Object.assign(this, { positional, hasLeft: this.hasLeft && !this.isReturning });
    } else if (at >= 0) {
      if (at > 0 && !/^(exec|nohup|time|command)$/.test(program)) {
        this.note(`Line ${this.line} runs spark-submit through \`${program}\`, whose own options are left out.`);
      }
      this.submit(words.slice(at + 1), own);
    } else if (program === 'eval' || (/(^|\/)(ba)?sh$/.test(program) && args[0] === '-c')) {
      this.nested(() => this.run(parse(program === 'eval' ? args.join(' ') : (args[1] ?? ''))));
    } else if (program === 'wait') {
      if (this.inBackground.length > 0) this.finished = [...new Set([...this.finished, ...this.inBackground])];
      this.inBackground = [];
    } else if (program === 'shift') {
      const count = Number(args[0]) || 1;
      if (this.positional) this.positional = this.positional.slice(count);
      else this.shifted += count;
    } else if (program === 'unset') {
      for (const key of args) this.variables.set(key, '');
    } else if (program === 'exit' || program === 'return') {
      this.hasLeft = true;
      this.isReturning = program === 'return';
    } else if (program && !QUIET.has(program)) {
      // A program's arguments may hold credentials, and so may a stray word.
      const shown = /^[\w./-]{1,80}$/.test(plain(program)) ? plain(program) : 'a command';
      this.otherCommands.set(shown, (this.otherCommands.get(shown) ?? new Set<number>()).add(this.line));
    }
  }
}

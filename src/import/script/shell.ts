import {
  type AndOr,
  type Command,
  type CommandExpansionPart,
  type For,
  type Function as FunctionNode,
  parse,
  type SyntaxNode,
} from 'unbash';
import { SparkdagError } from '../../problems.ts';
import type { Placeholders } from '../placeholders.ts';
import { decide, decideItems } from './conditions.ts';
import { Findings } from './findings.ts';
import { Flow, JUMPS } from './flow.ts';
import { assign, calculate, changeVariables, merge } from './variables.ts';
import { expandText, expandWord, type Scope, type Value } from './words.ts';

/** One way through a condition: whether its test holds, where that is known, and its commands. */
type Way = [holds: boolean | undefined, ...nodes: (SyntaxNode | undefined)[]];

const SUBMIT = /(^|\/)spark\d?[-_]?submit(_?(cmd|bin|path))?(\.sh)?$/i;
const WRAPPERS = /(^|\/)(exec|nohup|time|timeout|env|sudo|nice|command|flock|kubectl|docker|ssh)$/;
const DECLARATIONS = ['export', 'local', 'declare', 'typeset', 'readonly'];
/** They print, test or set options, and leave nothing to carry over. */
const QUIET = new Set('echo printf set true false : [ test shopt date dirname basename pwd which'.split(' '));
/** Before `&&`, a command with one of these words asks a question. Any other is expected to succeed. */
const QUESTION = /^(\[|-?test|p?grep|-?ls)$/;
const MOST_STEPS = 100_000;
const MOST_DEPTH = 200;

/** Follows a script's variables, functions and loops on paper. It starts no program and opens no file. */
export class Shell implements Scope {
  readonly found = new Findings();
  readonly unknownNames = new Set<string>();
  readonly assumed = new Set(['PWD']);
  variables = new Map<string, Value>(Object.entries({ PWD: '.', IFS: ' \t\n' }));
  positional: string[] | undefined;
  shifted = 0;
  line = 1;
  private readonly flow = new Flow();
  private readonly functions = new Map<string, FunctionNode>();
  /** What the local variables of the current function were outside it. */
  private hidden: Map<string, Value | undefined> | undefined;
  /** Inside `eval` and backticks, positions are not the file's. */
  private isNested = false;
  private steps = 0;
  private depth = 0;

  constructor(
    readonly source: string,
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
    this.found.notes.add(text);
  }

  substitute({ script }: CommandExpansionPart): string[] | undefined {
    const [only, ...more] = script?.commands ?? [];
    // A variable in front, as in `TZ=GMT+24 date`, changes what the words mean.
    const command = only?.command.type === 'Command' && more.length + only.command.prefix.length === 0 && only.command;
    let words: string[] | undefined;
    this.nested(() =>
      this.subshell(() => {
        if (command) words = this.command(command);
        else this.run(script);
      }),
    );
    return words;
  }

  private nested(follow: () => void): void {
    const { isNested } = this;
    this.isNested = true;
    follow();
    this.isNested = isNested;
  }

  private subshell(follow: () => void): void {
    const { variables } = this;
    this.variables = new Map(variables);
    this.flow.landing(JUMPS, follow);
    this.variables = variables;
  }

  private lineAt(position: number): number {
    return this.source.slice(0, position).split('\n').length;
  }

  private run(...nodes: (SyntaxNode | undefined)[]): void {
    for (const node of nodes) {
      if (!node || this.flow.jumped) continue;
      if (++this.steps > MOST_STEPS || ++this.depth > MOST_DEPTH) {
        throw new SparkdagError(
          `line ${this.line}: the script loops or recurses too far to follow. Import a shorter one.`,
        );
      }
      if (!this.isNested) this.line = this.lineAt(node.pos);
      this.follow(node, this.line);
      this.depth--;
    }
  }

  private follow(node: SyntaxNode, line: number): unknown {
    switch (node.type) {
      case 'Script':
      case 'CompoundList':
      case 'Pipeline':
        return this.run(...node.commands);
      case 'Statement':
        return node.background ? this.found.inParallel(() => this.run(node.command)) : this.run(node.command);
      case 'AndOr':
        return this.chain(node, line);
      case 'If': {
        this.run(node.clause);
        const others = node.elif.map(({ clause, then }): Way => [decide(clause, this), clause, then]);
        return this.choose(line, [[decide(node.clause, this), node.then], ...others, [true, node.else]]);
      }
      case 'Case': {
        const ways = decideItems(node, this).map((holds, index): Way => [holds, node.items[index]?.body]);
        return this.choose(line, [...ways, [true]]);
      }
      case 'For':
        return this.forEach(node, line);
      case 'While':
        return this.loop(line, node.body, node.clause);
      case 'ArithmeticFor':
      case 'Select':
        return this.loop(line, node.body);
      case 'ArithmeticCommand':
        return calculate(node.body, this);
      case 'Subshell':
        return this.subshell(() => this.run(node.body));
      case 'BraceGroup':
      case 'Coproc':
        return this.run(node.body);
      case 'Redirected':
        return this.run(node.command);
      case 'Function':
        return this.functions.set(node.name.value, node);
      case 'Command':
        return this.command(node);
      default:
        return undefined;
    }
  }

  /** In `a && b || c`, whether each runs depends on all that stands before it. */
  private chain(node: AndOr, line: number): void {
    this.run(node.commands[0]);
    const isQuestion = (command: SyntaxNode) =>
      command.type !== 'Command' || [command.name, ...command.args].some((word) => QUESTION.test(word?.text ?? ''));
    for (const [index, operator] of node.operators.entries()) {
      if (this.flow.jumped) return;
      const commands = node.commands.slice(0, index + 1);
      const next = node.commands[index + 1];
      const holds = decide({ ...node, commands }, this);
      const isAssignment = next?.type === 'Command' && !next.name;
      const isDoubtful = node.operators.slice(0, index + 1).includes('||') || commands.some(isQuestion) || isAssignment;
      if (holds !== undefined) this.choose(line, [[holds === (operator === '&&'), next], [true]]);
      else if (isDoubtful) this.choose(line, [[undefined, next], [true]]);
      else this.flow.unlessItJumps(line, () => this.run(next));
    }
  }

  /** Follows every way that may be taken. The last is the one taken when no condition holds. */
  private choose(line: number, ways: Way[]): void {
    const open = ways.slice(0, ways.findIndex(([holds]) => holds) + 1).filter(([holds]) => holds !== false);
    if (this.flow.jumped) return;
    if (open.length === 1) {
      this.found.decided.add(line);
      this.run(...((open[0] as Way).slice(1) as SyntaxNode[]));
      return;
    }
    const { variables } = this;
    const follow = ([, ...nodes]: Way) => {
      this.variables = new Map(variables);
      this.run(...nodes);
      return this.variables;
    };
    const outcomes = this.flow.branch(line, open, follow);
    this.variables = variables;
    merge(outcomes, line, this);
  }

  private forEach({ name: { value: name }, wordlist, body }: For, line: number): void {
    const items = wordlist?.flatMap((word) => expandWord(word, this)) ?? this.positional ?? [];
    if (items.length === 0 || items.some((item) => this.placeholders.sole(item) || /[*{]/.test(item))) {
      this.variables.set(name, this.placeholders.mark({ name, origin: `the loop on line ${line}` }));
      this.loop(line, body);
      return;
    }
    this.flow.landing(['break'], () => {
      for (const item of items) {
        if (this.flow.jumped) return;
        this.variables.set(name, item);
        this.flow.landing(['continue'], () => this.run(body));
      }
    });
  }

  /** Follows one turn of a loop whose turns are not known. */
  private loop(line: number, body: SyntaxNode, clause?: SyntaxNode): void {
    const { calls } = this.found;
    const [before, variables] = [calls.length, new Map(this.variables)];
    this.run(clause);
    const inClause = calls.length > before;
    // Such a loop often reads the options, where `exit 0` only follows the help text.
    const jump = this.flow.landing(JUMPS, () => this.run(body));
    const isRetry = inClause || (jump !== undefined && jump !== 'continue');
    for (const call of calls.slice(before)) if (!call.loop || call.loop.isRetry) call.loop = { line, isRetry };
    merge([new Map(this.variables), variables], line, this);
  }

  /** Returns the command's words. */
  private command({ name, prefix, args }: Command): string[] {
    const assignments = prefix.filter((item) => item.type === 'Assignment');
    if (!name || DECLARATIONS.includes(name.value)) {
      const isExport = name?.value === 'export';
      const isLocal = /^(local|declare|typeset)$/.test(name?.value ?? '') && !args.some(({ text }) => text === '-g');
      for (const item of [...assignments, ...args]) {
        const key = item.type === 'Assignment' ? item.name : item.value;
        if (isLocal && !this.hidden?.has(key)) this.hidden?.set(key, this.variables.get(key));
        if (isExport) this.found.exported.add(key);
        if (item.type === 'Assignment') assign(item, this);
        else if (isLocal && this.hidden) this.variables.set(key, '');
      }
      return [];
    }
    const definition = this.functions.get(name.value);
    // After `main "$@"`, the function's arguments are the script's own, and as unknown.
    if (definition && /^"?\$\{?[@*]\}?"?$/.test(args.map(({ text }) => text).join(' '))) {
      this.call(definition, this.positional, []);
      return [];
    }
    const { line } = this;
    const words = [name, ...args].flatMap((word) => (word.type === 'Word' ? expandWord(word, this) : [word.text]));
    const own = assignments.flatMap(({ name: key, value }): [string, string][] =>
      value.type === 'Word' ? [[key, expandText(value, this)]] : [],
    );
    this.line = line;
    this.invoke(words, own);
    return words;
  }

  private call({ body }: FunctionNode, args: string[] | undefined, own: [string, string][]): void {
    const { positional, hidden } = this;
    const locals = new Map(own.map(([key]) => [key, this.variables.get(key)]));
    for (const [key, value] of own) this.variables.set(key, value);
    Object.assign(this, { positional: args, hidden: locals });
    this.flow.landing(['return'], () => this.run(body));
    for (const [key, value] of locals)
      value === undefined ? this.variables.delete(key) : this.variables.set(key, value);
    Object.assign(this, { positional, hidden });
  }

  private invoke(words: string[], own: [string, string][]): void {
    const { found, flow, line } = this;
    const [program = '', ...args] = words;
    const plain = (word: string) => this.placeholders.sample(word);
    const at = (WRAPPERS.test(program) ? words : [program]).findIndex((word) => SUBMIT.test(plain(word)));
    const definition = this.functions.get(program);
    const jump = JUMPS.find((one) => one === program);
    if (definition) {
      this.call(definition, args, own);
    } else if (at >= 0) {
      if (at > 0 && !/^(exec|nohup|time|command)$/.test(program)) {
        this.note(`Line ${line} runs spark-submit through \`${program}\`, whose own options are left out.`);
      }
      const inherited = [...found.exported, 'SPARK_HOME'].map((key) => [key, this.variables.get(key)]);
      const variables = Object.fromEntries([...inherited.filter(([, value]) => typeof value === 'string'), ...own]);
      const folder = String(this.variables.get('PWD'));
      found.addCall({ line, argv: words.slice(at + 1), variables, folder, condition: flow.condition });
    } else if (program === 'eval') {
      this.nested(() => this.run(parse(args.join(' '))));
    } else if (/(^|\/)(ba)?sh$/.test(program) && args[0] === '-c') {
      this.nested(() => this.subshell(() => this.run(parse(args[1] ?? ''))));
    } else if (program === 'wait') {
      found.wait();
    } else if (jump) {
      const status = args[0] ?? (jump === 'exit' ? '$?' : '0');
      flow.jumped = { jump, isFailure: (jump === 'exit' || jump === 'return') && status !== '0' };
      if (jump === 'exit' && flow.condition && found.calls.length === 0) found.addOther('exit', line);
    } else if (!changeVariables(words, this) && program && !QUIET.has(program)) {
      found.addOther(plain(program), line);
    }
  }
}

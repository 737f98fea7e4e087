import { COMPUTED_FIELDS } from '../dag/options.ts';
import { FILE_LISTS, FILL_IN } from '../spark/keys.ts';
import { Code, Commented, comment, isIdentifier, joined, quote } from './code.ts';
import { type Fields, textsOf } from './imported.ts';
import { hasMarks, isSecretName, type Placeholder, type Placeholders } from './placeholders.ts';

export const isComputed = (field: string): boolean => (COMPUTED_FIELDS as readonly string[]).includes(field);

export const paramCode = (name: string): string => `run.params${isIdentifier(name) ? `.${name}` : `[${quote(name)}]`}`;

/**
 * Turns placeholders into code. One becomes a param, unless it is also in a field that no run can change, such as the
 * image: then it becomes a constant of the module.
 */
export class Inputs {
  private readonly constants = new Map<string, { value: string; remark: string }>();

  constructor(
    private readonly placeholders: Placeholders,
    stages: Fields[],
  ) {
    for (const [field, value] of stages.flatMap(Object.entries)) {
      for (const text of textsOf(value)) {
        const pieces = placeholders.split(text);
        for (const [index, piece] of pieces.entries()) {
          const startsPath = index === 0 && (field === 'main' || field in FILE_LISTS);
          // Params are public, so a name such as S3_SECRET is never one.
          if (typeof piece === 'string' || (isComputed(field) && !isSecretName(piece.name))) continue;
          this.addConstant(piece, field, startsPath ? `local:///${FILL_IN}` : FILL_IN);
        }
      }
    }
  }

  private addConstant(placeholder: Placeholder, field: string, standIn: string): void {
    const { name, origin, fallback, code } = placeholder;
    if (this.constants.has(constantName(placeholder))) return;
    const isKnown = fallback !== undefined && !hasMarks(fallback) && !isSecretName(name) && !code;
    const why = this.placeholders.needsRun(this.placeholders.mark(placeholder))
      ? `${field} cannot depend on a run's date. Pass the date in args.`
      : `It is no param, because ${isSecretName(name) ? 'params are public' : `${field} is the same for every run`}.`;
    const remark = `${isKnown ? 'From' : 'Fill this in. It was'} ${origin}. ${why}`;
    this.constants.set(constantName(placeholder), { value: isKnown ? fallback : standIn, remark });
  }

  declarations(): string[] {
    return [...this.constants].map(
      ([name, { value, remark }]) => `${comment(remark)}\nconst ${name} = ${quote(value)};`,
    );
  }

  /** The expression for a text in a field that no run can change. */
  readonly fixed = (text: string): string =>
    joined(
      this.placeholders.split(text).map((piece) => (typeof piece === 'string' ? piece : new Code(constantName(piece)))),
    );

  /** What the computed fields of one DAG's stages need. */
  forDag(stages: Fields[]) {
    const texts = stages.flatMap((fields) => textsOf(COMPUTED_FIELDS.map((field) => fields[field])));
    const isConstant = (placeholder: Placeholder) =>
      !this.placeholders.needsRun(this.placeholders.mark(placeholder)) &&
      !placeholder.code &&
      this.constants.has(constantName(placeholder));
    const used = texts.flatMap((text) => this.placeholders.within(text)).filter((one) => !isConstant(one));
    const inputs = used.filter(({ code }) => !code);
    const fallbacksOf = (name: string) =>
      new Set(inputs.filter((one) => one.name === name).map(({ fallback }) => fallback));
    const schemaOf = (name: string): string => {
      const [only = '', ...others] = fallbacksOf(name);
      if (fallbacksOf(name).has(undefined)) return 'z.string()';
      return others.length > 0 || hasMarks(only) ? 'z.string().optional()' : `z.string().default(${quote(only)})`;
    };

    const expression = (placeholder: Placeholder): string => {
      const { name, code, fallback = '' } = placeholder;
      if (isConstant(placeholder)) return constantName(placeholder);
      if (code) return this.placeholders.replace(code, operand);
      const param = paramCode(name);
      return schemaOf(name).endsWith('optional()') ? `${param} ?? ${computed(fallback)}` : param;
    };
    const operand = (placeholder: Placeholder) => expression(placeholder).replace(/^.* (\+|\?\?) .*$/s, '($&)');
    const computed = (text: string): string =>
      joined(
        this.placeholders.split(text).map((piece) => (typeof piece === 'string' ? piece : new Code(expression(piece)))),
      );

    const origins = new Map(inputs.toReversed().map(({ name, origin }) => [name, origin]));
    const names = [...new Set(inputs.map(({ name }) => name))];
    return {
      computed,
      needsRun: (value: unknown) =>
        textsOf(value).some((text) => this.placeholders.within(text).some((one) => !isConstant(one))),
      params: Object.fromEntries(
        names.map((name) => [name, new Commented(new Code(schemaOf(name)), [`From ${origins.get(name)}.`])]),
      ),
      required: names.filter((name) => schemaOf(name) === 'z.string()'),
      assumptions: [...new Set(used.flatMap(({ assumption }) => assumption ?? []))],
    };
  }
}

/** Upper case keeps it apart from keywords, imports and the names of DAGs. */
const constantName = ({ name }: Placeholder): string => {
  const upper = name.replace(/([a-z])([A-Z])/g, '$1_$2').toUpperCase();
  return isIdentifier(upper) ? upper : `_${upper.replace(/\W/g, '_')}`;
};

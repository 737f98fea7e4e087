import { InvalidArgumentError, Option } from 'commander';

export interface CommonOptions {
  config?: string;
  json?: boolean;
}

export const configOption = (): Option =>
  new Option('--config <file>', 'the config (default: the nearest sparkdag.config.ts)');

export const jsonOption = (): Option => new Option('--json', 'print JSON');

/** Parses an option's value. */
export const wholeNumber =
  (least: number, most = Number.POSITIVE_INFINITY) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Write a whole number from ${least}${Number.isFinite(most) ? ` to ${most}` : ''}.`);
  };

export const print = (text: string): void => void process.stdout.write(`${text}\n`);

export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));

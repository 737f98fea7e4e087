import { Option } from 'commander';

export interface CommonOptions {
  config?: string;
  json?: boolean;
}

export const configOption = (): Option =>
  new Option('--config <file>', 'the config (default: the nearest sparkdag.config.ts)');

export const jsonOption = (): Option => new Option('--json', 'print JSON');

export const print = (text: string): void => void process.stdout.write(`${text}\n`);

export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));

import { InvalidArgumentError, Option } from 'commander';

export type Pair = [name: string, value: string];

export const paramOption = (): Option =>
  new Option('--param <name=value>', 'a param; write numbers, booleans and lists as JSON (repeatable)').argParser(
    addParam,
  );

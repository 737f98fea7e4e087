import { CASES } from './cases.ts';
import { testParity } from './suite.ts';

testParity(
  ['3.5.5', '4.1.2'].flatMap((version) => Object.keys(CASES).map((name): [string, string] => [version, name])),
);

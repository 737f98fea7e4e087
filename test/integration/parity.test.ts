import { testParity } from '../parity/suite.ts';

// `npm run test:parity` runs every case on both versions.
testParity([
  ['3.5.5', 'pod templates for both'],
  ['4.1.2', 'literal credentials'],
]);

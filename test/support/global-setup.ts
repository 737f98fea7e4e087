import { connectTemporal } from '../../src/temporal/connection.ts';
import { ensureSearchAttributes } from '../../src/temporal/search-attributes.ts';
import { startBed } from './servers.ts';
import { until } from './until.ts';

/** One sandbox serves every file of a suite. `SPARKDAG_TEST_BED` may name the link file of one that is already up. */
export default async function setup() {
  if (process.env.SPARKDAG_TEST_BED) return;
  const bed = await startBed();
  // The first files' workers would all register these at once, and one that lost would go without them for a minute.
  const temporal = await connectTemporal(bed.link);
  const isSearchable = await until(() => ensureSearchAttributes(temporal), 60_000);
  await temporal.connection.close();
  if (isSearchable) return () => bed.stop();
  await bed.stop();
  throw new Error('The search attributes could not be registered.');
}

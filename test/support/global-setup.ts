import { startBed } from './servers.ts';

/** One sandbox serves every file of a suite. `SPARKDAG_TEST_BED` may name the link file of one that is already up. */
export default async function setup() {
  if (process.env.SPARKDAG_TEST_BED) return;
  const bed = await startBed();
  return () => bed.stop();
}

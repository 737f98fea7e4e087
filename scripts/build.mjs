import { spawnSync } from 'node:child_process';
import { chmod, rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

await rm('dist', { recursive: true, force: true });
const compiled = spawnSync('npx', ['tsc'], { stdio: 'inherit', shell: process.platform === 'win32' });
await chmod('dist/src/cli/main.js', 0o755);

// Bundled here so that a worker starts without running webpack.
const { code } = await bundleWorkflowCode({
  workflowsPath: resolve('dist/src/workflows/bundle.js'),
  preloadModules: [resolve('dist/src/workflows/stack-traces.js')],
  // The SDK requires a source map, and holds it in memory twice. Nothing here reads it.
  webpackConfigHook: (config) => ({ ...config, devtool: 'inline-nosources-cheap-source-map' }),
  logger: new DefaultLogger('ERROR'),
});
await writeFile('dist/workflow-bundle.js', code);
process.exitCode = compiled.status ?? 1;

export { z } from 'zod';
export * from './alerts/index.ts';
export { type Config, defineConfig } from './config/define.ts';
export { type Dag, type DagBuilder, type DagOptions, defineDag, type Run, type Stage } from './dag/define.ts';
export type { Defaults } from './dag/options.ts';
export type { Duration } from './duration.ts';
export { type EnvRef, env, type SecretRef, secret } from './references.ts';
export type { Cause } from './restart/causes.ts';
export type { ContainerOptions, SparkOptions } from './spark/options.ts';

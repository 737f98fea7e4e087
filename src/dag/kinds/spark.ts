import { mergeLevels } from '../../merge.ts';
import { checkSparkJob } from '../../spark/check.ts';
import { type SparkOptions, sparkOptionsSchema } from '../../spark/options.ts';
import { describeSparkJob, renderSparkJob } from '../../spark/render.ts';
import { checkComputed, sparkLevels } from '../levels.ts';
import type { PodKind } from './kind.ts';
import { type JobOptions, jobSchema, type WorkStage } from './shapes.ts';

declare module '../define.ts' {
  interface DagBuilder<Params> {
    /** A Spark job. */
    spark<Item = undefined, Output = undefined>(
      name: string,
      options: JobOptions<SparkOptions, Params, Item, Output>,
    ): WorkStage<Item, Output>;
  }
}

export const spark: PodKind = {
  mode: 'pod',
  schema: jobSchema.extend(sparkOptionsSchema.shape),
  check: (surroundings, dag, stage) => checkSparkJob(sparkLevels(surroundings, dag, stage), surroundings),

  describe(config, dag, stage) {
    const levels = sparkLevels(config, dag, stage);
    const { namespace, image } = describeSparkJob(levels);
    const isOnSpot = (role: 'driver' | 'executor') =>
      mergeLevels(levels.map((level) => level[role])).placement === 'spot';
    return { namespace, image, usesSpot: isOnSpot('driver') || isOnSpot('executor') };
  },

  render(config, dag, stage, { run, attempt, spot }) {
    const levels = sparkLevels(config, dag, stage, run);
    checkComputed(dag, stage, levels, sparkOptionsSchema);
    return renderSparkJob(levels, attempt, spot);
  },
};

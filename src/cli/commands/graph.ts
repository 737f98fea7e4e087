import { type Command, Option } from 'commander';
import { loadProject } from '../../config/load.ts';
import { graphOf, toMermaid, toSvg } from '../../report/graph.ts';
import { type CommonOptions, configOption, jsonOption } from '../options.ts';
import { writeOutput } from '../views/output.ts';

interface Options extends CommonOptions {
  format?: 'mermaid' | 'svg';
  output?: string;
}

export default (command: Command): void => {
  command
    .argument('<dag>', "the DAG's name")
    .addOption(
      new Option('--format <format>', 'default: svg for an --output that ends in .svg, else mermaid')
        .choices(['mermaid', 'svg'])
        .conflicts('json'),
    )
    .option('-o, --output <file>', 'write to this file (default: standard output)')
    .addOption(jsonOption())
    .addOption(configOption())
    .action(async (dag: string, { config, json, output = '-', format }: Options) => {
      const nodes = graphOf((await loadProject(config)).dag(dag));
      if (json) {
        const stages = nodes.map(({ name, kind, after }) => ({
          name,
          kind,
          after: after.map((at) => nodes[at]?.name),
        }));
        return writeOutput(output, JSON.stringify(stages, null, 2));
      }
      const isSvg = format ? format === 'svg' : /\.svg$/i.test(output);
      await writeOutput(output, isSvg ? await toSvg(nodes) : toMermaid(nodes));
    });
};

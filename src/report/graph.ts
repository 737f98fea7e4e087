import type { Dag } from '../dag/define.ts';
import { isWait, type PlannedStage } from '../dag/plan.ts';
import { SparkdagError } from '../problems.ts';
import { escapeHtml } from './html.ts';

export interface GraphNode extends Pick<PlannedStage, 'name' | 'kind' | 'mode' | 'after'> {
  /** A second line under the name. */
  caption: string;
  /** CSS classes for the node in SVG. */
  classes?: string;
  /** Its edge from this earlier node is on the critical path. */
  criticalAfter?: number | undefined;
}

export function graphOf({ stages }: Dag): GraphNode[] {
  const indexes = new Map(stages.map(({ name }, index) => [name, index]));
  return stages.map(({ name, kind, mode, options }) => ({
    name,
    kind,
    mode,
    after: [...new Set(options.after?.flatMap((stage) => indexes.get(stage.name) ?? []))],
    caption: [kind, options.forEach && 'for each', options.when && 'when', options.trigger].filter(Boolean).join(' · '),
  }));
}

/** Mermaid reads `#<code>;` as that character, whatever it would otherwise mean. */
const mermaidText = (text: string): string =>
  text.replace(/[^\p{L}\p{N} .\-·]/gu, (char) => `#${char.codePointAt(0)};`);

export function toMermaid(nodes: readonly GraphNode[]): string {
  const boxes = nodes.map((node, index) => {
    const label = `"${mermaidText(node.name)}${node.caption === 'spark' ? '' : `<br>${mermaidText(node.caption)}`}"`;
    return `  s${index}${isWait(node) ? `([${label}])` : `[${label}]`}`;
  });
  const edges = nodes.flatMap(({ after }, index) => after.map((from) => `  s${from} --> s${index}`));
  return ['flowchart LR', ...boxes, ...edges].join('\n');
}

/** Graphviz's time grows much faster than the number of its nodes, which includes one for each column that an edge crosses. */
const MAX_LAYOUT_SIZE = 6000;

function layoutSize(nodes: readonly GraphNode[]): number {
  const columns: number[] = [];
  let size = nodes.length;
  for (const { after } of nodes) {
    const before = after.map((index) => columns[index] ?? 0);
    const column = before.reduce((most, other) => Math.max(most, other + 1), 0);
    size += before.reduce((sum, other) => sum + column - other, 0);
    columns.push(column);
  }
  return size;
}

export const isDrawable = (nodes: readonly GraphNode[]): boolean => layoutSize(nodes) <= MAX_LAYOUT_SIZE;

/** Graphviz reads backslashes and HTML entities in a label. */
const labelText = (text: string): string => escapeHtml(text).replaceAll('\\', '\\\\');

/** An `<svg>` element. */
export async function toSvg(nodes: readonly GraphNode[]): Promise<string> {
  if (!isDrawable(nodes)) {
    const edges = nodes.reduce((sum, { after }) => sum + after.length, 0);
    throw new SparkdagError(
      `${nodes.length} stages with ${edges} dependencies are too many to lay out as SVG. Use --format mermaid or --json, which have no limit.`,
    );
  }
  const lines = nodes.flatMap((node, index) => [
    `s${index} [class="${node.classes ?? node.kind}" ${isWait(node) ? 'style="rounded,filled,dashed"' : ''} label="${labelText(node.name)}\\n${labelText(node.caption)}"]`,
    ...node.after.map((from) => `s${from} -> s${index}${from === node.criticalAfter ? ' [class=critical]' : ''}`),
  ]);
  const viz = await (await import('@viz-js/viz')).instance();
  const svg = viz.renderString(
    `digraph {
      graph [rankdir=LR nodesep=0.14 ranksep=0.45 pad=0.1 nslimit=4 mclimit=0.5]
      node [shape=box style="rounded,filled" fillcolor="#f6f8fa" color="#8c959f" fontname=Helvetica fontsize=11 margin="0.14,0.05" height=0.4]
      edge [color="#8c959f" arrowsize=0.6]
      ${lines.join('\n')}
    }`,
    { format: 'svg_inline' },
  );
  // Graphviz titles and comments everything with our node ids, which would show as tooltips.
  return svg.replace(/<title>.*?<\/title>\n|<!--.*?-->\n/gs, '');
}

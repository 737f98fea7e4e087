import { writeFile } from 'node:fs/promises';
import { SparkdagError } from '../../problems.ts';
import { print } from '../options.ts';

/** `-` is standard output. */
export async function writeOutput(file: string, text: string): Promise<void> {
  if (file === '-') return print(text.trimEnd());
  await writeFile(file, `${text.trimEnd()}\n`).catch(({ code }: NodeJS.ErrnoException) => {
    throw new SparkdagError(`Cannot write ${file} (${code}). Give --output a file in a folder that you can write to.`);
  });
}

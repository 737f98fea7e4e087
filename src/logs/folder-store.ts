import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, rmdir, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { LogStore } from './store.ts';

const UNFINISHED = /\.[\w-]{36}\.tmp$/;

/** Another worker may be writing or pruning the same folder. */
const ignoring =
  (...codes: string[]) =>
  (error: NodeJS.ErrnoException): undefined => {
    if (!codes.includes(error.code ?? '')) throw error;
  };

export function folderStore(root: string): LogStore {
  const namesIn = async (dir: string) => (await readdir(dir).catch(ignoring('ENOENT', 'ENOTDIR'))) ?? [];
  return {
    place: root,
    async put(appId, name, text) {
      const file = join(root, appId, name);
      const unfinished = `${file}.${randomUUID()}.tmp`;
      await mkdir(join(root, appId), { recursive: true });
      await writeFile(unfinished, text);
      await rename(unfinished, file);
    },
    list: (appId) => namesIn(join(root, appId)),
    get: (appId, name) => readFile(join(root, appId, name), 'utf8'),
    async prune(before, isOurs) {
      for (const appId of await namesIn(root)) {
        const dir = join(root, appId);
        // The root of a volume holds folders such as lost+found, which are not ours to read.
        const names = (await namesIn(dir).catch(ignoring('EACCES'))) ?? [];
        let deleted = 0;
        for (const name of names.filter((name) => isOurs(name.replace(UNFINISHED, '')))) {
          const info = await stat(join(dir, name)).catch(ignoring('ENOENT'));
          if (!info || info.mtimeMs >= before) continue;
          await rm(join(dir, name), { force: true });
          deleted++;
        }
        if (deleted > 0 && deleted === names.length) await rmdir(dir).catch(ignoring('ENOENT', 'ENOTEMPTY'));
      }
    },
    close() {},
  };
}

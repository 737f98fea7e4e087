import type { Pod, PullImage } from './runtime.ts';
import { isScripted, scriptedImage } from './scripted.ts';

export interface Host {
  /** The API server's URL. */
  server: string;
  dir: string;
  mounts: string[];
  pods: { values(): Iterable<Pod> };
}

export function imagePuller(_host: Host): PullImage {
  return async (name) => {
    if (name.includes('missing') || !isScripted(name))
      throw new Error(`failed to pull and unpack image "${name}": not found`);
    return scriptedImage;
  };
}

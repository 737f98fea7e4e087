import { ensurePrograms } from '../programs.ts';
import type { Host } from './filesystem.ts';
import { processImage } from './process-container.ts';
import type { PullImage } from './runtime.ts';
import { isScripted, scriptedImage } from './scripted.ts';
import { sparkContent } from './spark-image.ts';

const SPARK_IMAGE = /(?:^|\/)spark:(\d+\.\d+\.\d+)/;

/** No registry is asked: an image's name says what stands in for it, and Spark is installed on first use. */
export function imagePuller(host: Host): PullImage {
  return async (name) => {
    if (name.includes('missing')) throw new Error(`failed to pull and unpack image "${name}": not found`);
    if (isScripted(name)) return scriptedImage;
    const { bwrap } = await ensurePrograms(['bwrap']);
    const version = SPARK_IMAGE.exec(name)?.[1];
    return processImage(bwrap, host, version ? await sparkContent(version, host.server) : {});
  };
}

import type { V1ConfigMap, V1KeyToPath, V1Volume, V1VolumeProjection } from '@kubernetes/client-node';
import { corePath } from '../../kubernetes/api.ts';
import { messageOf } from '../../problems.ts';
import { fieldOf, type ReadData, requireData } from './environment.ts';
import type { PodContext } from './runtime.ts';

/** File contents by their path within a volume. */
export type VolumeFiles = Map<string, Buffer>;

type Source = Pick<PodContext, 'pod' | 'podIP' | 'uplink'>;

// Tokens are not refreshed here, so they last as long as any job may.
const TOKEN_SECONDS = 30 * 86_400;

/** Reads each object once, however many variables or volumes name it. */
export function dataReader({ pod, uplink }: Source): ReadData {
  const seen = new Map<string, V1ConfigMap | undefined>();
  return async (kind, name) => {
    const path = corePath(pod.metadata.namespace, `${kind.toLowerCase()}s`, name);
    if (!seen.has(path)) seen.set(path, await uplink.call((api) => api.get<V1ConfigMap>(path)));
    const object = seen.get(path);
    if (!object) return undefined;
    const decode = (values: Record<string, string> = {}, encoding: BufferEncoding = 'base64') =>
      Object.entries(values).map(([key, value]) => [key, Buffer.from(value, encoding)] as const);
    return new Map([...decode(object.data, kind === 'Secret' ? 'base64' : 'utf8'), ...decode(object.binaryData)]);
  };
}

function pick(data: VolumeFiles, items: V1KeyToPath[] | undefined, optional = false): [string, Buffer][] {
  if (!items?.length) return [...data];
  return items.flatMap(({ key, path }) => {
    const value = data.get(key);
    if (!value && !optional) throw new Error(`references non-existent key: ${key}`);
    return value ? [[path, value]] : [];
  });
}

async function requestToken({ pod, uplink }: Source, audience: string | undefined): Promise<string> {
  const { name, namespace, uid } = pod.metadata;
  const path = `${corePath(namespace, 'serviceaccounts', pod.spec.serviceAccountName ?? 'default')}/token`;
  const spec = {
    audiences: audience ? [audience] : [],
    expirationSeconds: TOKEN_SECONDS,
    boundObjectRef: { apiVersion: 'v1', kind: 'Pod', name, uid },
  };
  const answer = await uplink.call((api) =>
    api.request<{ status: { token: string } }>('POST', path, { body: { spec } }),
  );
  return answer.status.token;
}

async function project(projection: V1VolumeProjection, source: Source, read: ReadData): Promise<[string, Buffer][]> {
  const { secret, configMap, serviceAccountToken: token, downwardAPI } = projection;
  if (token) return [[token.path, Buffer.from(await requestToken(source, token.audience))]];
  if (downwardAPI) {
    return (downwardAPI.items ?? []).map(({ path, fieldRef }) => [
      path,
      Buffer.from(fieldOf(source.pod, source.podIP, fieldRef?.fieldPath ?? 'resourceFieldRef')),
    ]);
  }
  const { name, items, optional } = secret ?? configMap ?? {};
  return pick(await requireData(read, secret ? 'Secret' : 'ConfigMap', name, optional), items, optional);
}

function projectionsOf({ projected, secret, configMap, downwardAPI }: V1Volume): V1VolumeProjection[] | undefined {
  if (secret) return [{ secret: { ...secret, name: secret.secretName } }];
  return configMap || downwardAPI ? [{ configMap, downwardAPI }] : projected?.sources;
}

/** Fetches the volumes that come from API objects. Rejects with the message of a kubelet's FailedMount event. */
export async function loadVolumes(volumes: V1Volume[], source: Source): Promise<Map<string, VolumeFiles>> {
  const read = dataReader(source);
  const loaded = new Map<string, VolumeFiles>();
  for (const volume of volumes) {
    const projections = projectionsOf(volume);
    if (!projections) continue;
    try {
      const files = await Promise.all(projections.map((projection) => project(projection, source, read)));
      loaded.set(volume.name, new Map(files.flat()));
    } catch (error) {
      throw new Error(`MountVolume.SetUp failed for volume "${volume.name}" : ${messageOf(error)}`);
    }
  }
  return loaded;
}

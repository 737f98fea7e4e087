import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { V1Service, V1Volume } from '@kubernetes/client-node';
import { corePath } from '../../kubernetes/api.ts';
import { expand } from './environment.ts';
import type { Launch, Pod } from './runtime.ts';

export interface Host {
  /** The API server's URL. */
  server: string;
  dir: string;
  /** Folders that every container sees at the same path. */
  mounts: string[];
  pods: { values(): Iterable<Pod> };
}

/** What an image adds to the host's system folders. */
export interface ImageContent {
  /** Host folders by their path in the container. They are read-only. */
  folders?: Record<string, string>;
  /** The text of executable files, by path. */
  scripts?: Record<string, string>;
  workingDir?: string;
  env?(launch: Launch): Record<string, string>;
  /** The command line of a container that has no `command`. */
  entrypoint?(launch: Launch): string[];
}

export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
const SYSTEM_FOLDERS = ['/usr', '/bin', '/sbin', '/lib', '/lib64'];
// One by one, so that /etc itself stays open to mounts such as /etc/krb5.conf.
const SYSTEM_SETTINGS =
  /^(passwd|group|nsswitch.conf|resolv.conf|localtime|ld.so.cache|alternatives|ssl|pki|ca-certificates|crypto-policies|java.*|python.*)$/;

export const terminationLog = ({ dir, container }: Launch): string => join(dir, container.name, 'termination-log');

function folder(path: string): string {
  if (!existsSync(path)) mkdirSync(path, { recursive: true });
  return path;
}

function file(path: string, content: string | Buffer, mode?: number): string {
  folder(dirname(path));
  writeFileSync(path, content, { mode });
  return path;
}

/** There is no cluster DNS, so a container gets the Services of its namespace as they stand when it starts. */
async function hostsFile({ pod, podIP, uplink }: Launch, host: Host): Promise<string> {
  const { name, namespace } = pod.metadata;
  const services = await uplink.call((api) => api.list<V1Service>(corePath(namespace, 'services')));
  const neighbours = [...host.pods.values()].filter(({ metadata }) => metadata.namespace === namespace);
  const candidates = [{ ...pod, status: { podIP } }, ...neighbours];
  const entries = services.items.flatMap(({ metadata, spec }) => {
    const selector = Object.entries(spec?.selector ?? {});
    const isSelected = ({ metadata }: Pod) => selector.every(([key, value]) => metadata.labels?.[key] === value);
    const address = selector.length > 0 && candidates.find(isSelected)?.status?.podIP;
    const service = `${metadata?.name}.${namespace}`;
    return address ? [`${address} ${service}.svc.cluster.local ${service}.svc ${service} ${metadata?.name}`] : [];
  });
  const aliases = (pod.spec.hostAliases ?? []).map(({ ip, hostnames = [] }) => [ip, ...hostnames].join(' '));
  return [`${podIP} ${hostnameOf(pod)} ${name}`, ...entries, ...aliases, readFileSync('/etc/hosts', 'utf8')].join('\n');
}

export const hostnameOf = ({ metadata, spec }: Pod): string => spec.hostname ?? metadata.name.slice(0, 63);

/** The host folder or file behind a volume. A claim's folder outlives the pod. */
function sourceOf(volume: V1Volume, { pod, dir, volumes }: Launch, host: Host): string {
  const { name, hostPath, persistentVolumeClaim: claim, emptyDir } = volume;
  if (hostPath) return folder(hostPath.path);
  if (claim) return folder(join(host.dir, 'claims', pod.metadata.namespace, claim.claimName));
  const files = volumes.get(name);
  if (!files && !emptyDir) throw new Error(`the sandbox cannot mount volumes of the kind of "${name}"`);
  const path = join(dir, 'volumes.d', name);
  if (!existsSync(path)) for (const [relative, content] of files ?? []) file(join(path, relative), content, 0o755);
  return folder(path);
}

function volumeBinds(launch: Launch, host: Host): string[] {
  const variables = new Map(Object.entries(launch.env));
  const mounts = (launch.container.volumeMounts ?? []).toSorted((a, b) => a.mountPath.length - b.mountPath.length);
  return mounts.flatMap(({ name, mountPath, readOnly, subPath = '', subPathExpr }) => {
    const volume = launch.pod.spec.volumes?.find((each) => each.name === name) ?? { name };
    const source = join(sourceOf(volume, launch, host), subPathExpr ? expand(subPathExpr, variables) : subPath);
    return [readOnly || launch.volumes.has(name) ? '--ro-bind' : '--bind', folder(source), mountPath];
  });
}

/** Writes a container's files, and returns the bubblewrap options that make its root of them. */
export async function rootOptions(launch: Launch, host: Host, image: ImageContent): Promise<string[]> {
  const hosts = await hostsFile(launch, host);
  const own = (name: string) => join(launch.dir, launch.container.name, name);
  const settings = readdirSync('/etc').flatMap((name) => (SYSTEM_SETTINGS.test(name) ? [`/etc/${name}`] : []));
  const workingDir = launch.container.workingDir ?? image.workingDir ?? '/';
  return [
    ...[...SYSTEM_FOLDERS, ...settings].flatMap((path) => ['--ro-bind-try', path, path]),
    ...['--proc', '/proc', '--dev', '/dev', '--bind', folder(own('tmp')), '/tmp'],
    ...host.mounts.flatMap((path) => ['--bind', path, path]),
    ...Object.entries(image.folders ?? {}).flatMap(([path, source]) => ['--ro-bind-try', source, path]),
    ...Object.entries(image.scripts ?? {}).flatMap(([path, text]) => ['--ro-bind', file(own(path), text, 0o755), path]),
    ...(image.workingDir ? ['--bind', folder(own('work')), image.workingDir] : []),
    ...['--ro-bind', file(own('hosts'), hosts), '/etc/hosts'],
    ...volumeBinds(launch, host),
    ...['--bind', file(terminationLog(launch), ''), launch.container.terminationMessagePath ?? '/dev/termination-log'],
    ...['--dir', workingDir, '--chdir', workingDir],
  ];
}

import { registerHooks } from 'node:module';

const CONFIG = import.meta.resolve('@kubernetes/client-node/dist/config.js');
const exportsOf = (file: string): string => `export * from ${JSON.stringify(new URL(file, CONFIG))};`;
const WHAT_CONFIG_USES = exportsOf('gen/configuration.js') + exportsOf('gen/servers.js');

// config.js takes two helpers through the index of every generated API class, which costs 40 MB and a third of a second.
// The package's version is pinned for this.
const hooks = registerHooks({
  resolve: (specifier, context, next) =>
    context.parentURL === CONFIG && specifier === './gen/index.js'
      ? { url: `data:text/javascript,${encodeURIComponent(WHAT_CONFIG_USES)}`, shortCircuit: true }
      : next(specifier, context),
});

/** The client library's reader of kubeconfig files, without the rest of that library. */
export const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js').finally(() => hooks.deregister());

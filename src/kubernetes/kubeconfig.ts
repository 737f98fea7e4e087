import { registerHooks } from 'node:module';

// config.js takes two helpers through the index of every generated API class, which costs 40 MB and a third of a second.
// This hands it their own files instead, and the package's version is pinned for that.
const hooks = registerHooks({
  resolve(specifier, context, next) {
    const { parentURL = '' } = context;
    if (specifier !== './gen/index.js' || !parentURL.endsWith('/@kubernetes/client-node/dist/config.js'))
      return next(specifier, context);
    const helpers = ['gen/configuration.js', 'gen/servers.js'].map((file) => new URL(file, parentURL));
    const source = helpers.map((url) => `export * from ${JSON.stringify(url)};`).join('');
    return { url: `data:text/javascript,${encodeURIComponent(source)}`, shortCircuit: true };
  },
});

/** The client library's reader of kubeconfig files, without the rest of that library. */
export const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js').finally(() => hooks.deregister());

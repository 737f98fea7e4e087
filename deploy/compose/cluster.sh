#!/bin/sh
# Installs the chart's accounts, and writes a kubeconfig with the worker's permissions and no more.
set -eu

KUBECONFIG=$(mktemp)
export KUBECONFIG
trap 'rm -f "$KUBECONFIG"' EXIT
kubectl --kubeconfig "$ADMIN_KUBECONFIG" config view --minify --flatten >"$KUBECONFIG"
kubectl config set-cluster "$(kubectl config view --output 'jsonpath={.clusters[0].name}')" --server "$SERVER"

# The example names no account, so its drivers run as `default`.
helm upgrade --install sparkdag "$(dirname "$0")/../helm/sparkdag" \
  --namespace "$WORKER_NAMESPACE" --create-namespace \
  --set worker.enabled=false --set jobs.createNamespaces=true \
  --set "jobs.namespaces={$JOB_NAMESPACE}" --set 'jobs.otherServiceAccounts={default}'

authority=$(kubectl config view --raw --output 'jsonpath={.clusters[0].cluster.certificate-authority-data}')
token=$(kubectl create token sparkdag --namespace "$WORKER_NAMESPACE" --duration 8760h)
cat >"$WORKER_KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: worker
contexts: [{ name: worker, context: { cluster: local, user: worker, namespace: "$JOB_NAMESPACE" } }]
clusters: [{ name: local, cluster: { server: "$SERVER", certificate-authority-data: "$authority" } }]
users: [{ name: worker, user: { token: "$token" } }]
END

# The example's stages run as different users.
chmod 1777 "$LAKE"

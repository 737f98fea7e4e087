# Your project's image: worker/Dockerfile's, with your config in /app. Both names are required.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

temporal:
  # host:port. Required.
  address: ""
  namespace: default
  # A Secret with the key `api-key`. It turns TLS on.
  apiKeySecret: ""
  tls:
    # Any of the three settings below turns it on too.
    enabled: false
    # A Secret with the key `ca.crt`, for a private authority.
    caSecret: ""
    # For mTLS, a Secret with `tls.crt` and `tls.key`.
    clientSecret: ""
    # The name in the server's certificate, if it is not the address's host.
    serverName: ""

jobs:
  # Every namespace that the config runs jobs in. Keep the release's own out of it: a driver may create pods, and so
  # can use any account and Secret of its namespace.
  namespaces: [spark]
  # Create them. They stay when the release is uninstalled.
  createNamespaces: false
  # Created in each of them, with a driver's permissions. A job names it in `serviceAccount`.
  serviceAccount:
    create: true
    name: spark
    annotations: {}
  # Existing accounts that get the same permissions, such as `default`.
  otherServiceAccounts: []
  # `spec.hard` of a ResourceQuota in each of them, such as { requests.cpu: 64, requests.memory: 256Gi }.
  quota: {}
  # For `driver.priorityClassName`, so that executors never displace a driver.
  priorityClass:
    create: false
    name: sparkdag-driver
    value: 1000

# Where the worker archives driver logs.
logs:
  # `volume`, or `s3` when the config sets `logs.s3`.
  store: volume
  # Default: a claim that the chart creates, and keeps on uninstall.
  existingClaim: ""
  size: 20Gi
  storageClass: ""
  # More than one worker needs ReadWriteMany, or S3.
  accessMode: ReadWriteOnce

worker:
  # With false, the chart makes only the accounts, for a worker that runs elsewhere.
  enabled: true
  replicas: 1
  # Lets it read Nodes, through a ClusterRole. Without that, a lost node is noticed a minute later.
  watchNodes: true
  serviceAccountAnnotations: {}
  resources:
    requests: { cpu: 250m, memory: 1Gi }
    limits: { memory: 2Gi }
  # As in a Kubernetes container, for the config's env() values and for AWS_* variables.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  rules: false
  # The labels that your Prometheus selects them by.
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false

#!/bin/sh
# Creates the namespace that TEMPORAL_NAMESPACE names, with 30 days' retention and sparkdag's search attributes.
set -eu

# The server takes a while to start, and then to see a new namespace.
patiently() {
  for _ in $(seq 60); do
    "$@" && return
    sleep 2
  done
  echo "Gave up on: $*" >&2
  return 1
}

create_namespace() {
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 720h
}

patiently create_namespace
patiently temporal operator search-attribute create --namespace "$TEMPORAL_NAMESPACE" \
  --name SparkdagDag --type Keyword \
  --name SparkdagDate --type Keyword \
  --name SparkdagFailedStages --type KeywordList

import { K8S, ROLES } from '../keys.ts';

const under = (prefix: string, names: string): string[] => names.split(/\s+/).map((name) => `${prefix}.${name}`);

/** Real keys that people misspell. A key that is not near any of these is left alone. */
export const KNOWN_KEYS: ReadonlySet<string> = new Set([
  ...ROLES.flatMap((role) => [
    ...under(
      `spark.${role}`,
      `cores memory memoryOverhead memoryOverheadFactor minMemoryOverhead extraJavaOptions defaultJavaOptions
      extraClassPath extraLibraryPath userClassPathFirst`,
    ),
    ...under(
      `${K8S}.${role}`,
      'container.image request.cores limit.cores podTemplateFile podTemplateContainerName scheduler.name',
    ),
    `${K8S}.authenticate.${role}.serviceAccountName`,
  ]),
  ...under(
    K8S,
    `namespace container.image container.image.pullPolicy container.image.pullSecrets memoryOverheadFactor
    scheduler.name file.upload.path local.dirs.tmpfs hadoop.configMapName allocation.batch.size allocation.batch.delay
    allocation.executor.timeout allocation.maxPendingPods allocation.maxPendingPodsPerRp executor.deleteOnTermination
    executor.podNamePrefix executor.checkAllContainers driver.ownPersistentVolumeClaim
    driver.reusePersistentVolumeClaim submission.waitAppCompletion kerberos.krb5.configMapName kerberos.krb5.path`,
  ),
  ...under(
    'spark.dynamicAllocation',
    `enabled minExecutors maxExecutors initialExecutors executorIdleTimeout cachedExecutorIdleTimeout
    schedulerBacklogTimeout executorAllocationRatio shuffleTracking.enabled shuffleTracking.timeout`,
  ),
  ...under(
    'spark.sql',
    `shuffle.partitions session.timeZone extensions warehouse.dir catalogImplementation autoBroadcastJoinThreshold
    broadcastTimeout files.maxPartitionBytes files.minPartitionNum files.maxPartitionNum sources.partitionOverwriteMode
    parquet.compression.codec adaptive.enabled adaptive.coalescePartitions.enabled adaptive.skewJoin.enabled
    adaptive.advisoryPartitionSizeInBytes execution.arrow.pyspark.enabled`,
  ),
  ...under(
    'spark.hadoop.fs.s3a',
    'endpoint endpoint.region access.key secret.key session.token path.style.access aws.credentials.provider',
  ),
  ...under(
    'spark',
    `executor.instances executor.heartbeatInterval executor.maxNumFailures executor.pyspark.memory driver.maxResultSize
    default.parallelism serializer kryoserializer.buffer.max memory.fraction memory.storageFraction
    memory.offHeap.enabled memory.offHeap.size network.timeout task.maxFailures speculation eventLog.enabled
    eventLog.dir eventLog.compress jars.packages jars.repositories jars.excludes submit.pyFiles pyspark.python
    pyspark.driver.python decommission.enabled storage.decommission.enabled shuffle.service.enabled`,
  ),
]);

/** Keys from blog posts that no Spark reads, with what to do. */
export const IGNORED_KEYS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    'driver.replicas': 'A job has one driver. To run it again after a failure, set restart.',
    'executor.instances': 'Use spark.executor.instances.',
    'allocation.maxRetries': 'The nearest is spark.executor.maxNumFailures.',
    'allocation.driver.connect.timeout': `The nearest is ${K8S}.driver.connectionTimeout.`,
    'driver.service.name': "The Service's name is generated. Remove the key.",
    'driver.pod.template': `Use ${K8S}.driver.podTemplateFile.`,
    'executor.pod.template': `Use ${K8S}.executor.podTemplateFile.`,
    'driver.memory': 'Use spark.driver.memory.',
    'executor.memory': 'Use spark.executor.memory.',
    'driver.cores': 'Use spark.driver.cores.',
    'executor.cores': 'Use spark.executor.cores.',
    'driver.serviceAccountName': `Use ${K8S}.authenticate.driver.serviceAccountName.`,
    'pyspark.pythonVersion': 'Use spark.pyspark.python.',
  }).map(([key, advice]) => [`${K8S}.${key}`, advice]),
);

/** The same, for keys that go on with a name. */
export const IGNORED_PREFIXES: [prefix: string, advice: string][] = [
  ...ROLES.flatMap((role): [string, string][] => [
    [`${K8S}.${role}.volumeMounts`, `Use ${K8S}.${role}.volumes.<type>.<name>.mount.path.`],
    [`${K8S}.${role}.tolerations`, `Spark has no key for tolerations. Set ${role}.tolerations.`],
    [`${K8S}.${role}.labels.`, `Use ${K8S}.${role}.label.<name>.`],
    [`${K8S}.${role}.annotations.`, `Use ${K8S}.${role}.annotation.<name>.`],
  ]),
  [`${K8S}.executorEnv.`, 'Use spark.executorEnv.<NAME>.'],
  ['spark.driverEnv.', `Use ${K8S}.driverEnv.<NAME>.`],
  ['spark.yarn.appMasterEnv.', `It is for YARN. Use ${K8S}.driverEnv.<NAME>.`],
  ['spark.yarn.queue', 'It is for YARN. Choose a namespace, a priorityClassName or a pool.'],
];

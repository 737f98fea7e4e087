import { describe, expect, it } from 'vitest';
import { readSubmission } from '../../../src/import/spark-submit.ts';
import { parseCommandLine } from '../../../src/import/submit-flags.ts';
import { digestOf, prepareJob } from '../../../src/import/submitted-job.ts';
import { machineWith } from './support.ts';

const read = (line: string, variables = {}, files = {}) =>
  readSubmission(parseCommandLine(line.split(' ').filter(Boolean)), { variables, ...machineWith(files) });

function prepare(line: string, files = {}) {
  const submission = read(`-c spark.kubernetes.container.image=spark:3.5.5 ${line}`, {}, files);
  return prepareJob(submission, {}, (path) => Buffer.from(machineWith(files).readText(path)));
}

describe('the command line', () => {
  it('gives every word after the application to the application', () => {
    const line = parseCommandLine(
      ['--id=a', '--name', '--json', 'a.jar', '--id', 'b', '-h', ''],
      new Map([
        ['--id', true],
        ['--json', false],
      ]),
    );
    expect(line).toMatchObject({ own: ['--id', 'a'], main: 'a.jar', args: ['--id', 'b', '-h', ''] });
    expect(line.flags.get('--name')).toBe('--json');
  });

  it('splits a setting at its first "=", and keeps the last value', () => {
    const { conf } = read('-c spark.a=1 --conf=spark.a=x=y --conf spark.b= a.jar');
    expect(Object.fromEntries(conf)).toEqual({ 'spark.a': 'x=y', 'spark.b': '' });
  });

  it.each([
    ['--executor-ram 2g a.jar', 'no option --executor-ram'],
    ['--class', '--class needs a value'],
    ['--conf spark.a a.jar', '--conf spark.a has no "="'],
    ['--conf hunter2 a.jar', '--conf number 1 has no "="'],
    ['--name x', 'No application is named'],
  ])('refuses %s', (line, message) => expect(() => read(line)).toThrow(message));

  it.each([
    ['--name n -c spark.app.name=c --class a.B a.jar', 'n'],
    ['-c spark.app.name=c --class a.B a.jar', 'c'],
    ['--class a.B a.jar', 'a.B'],
    ['local:///jobs/a.py', 'a.py'],
  ])('names the job of %s', (line, name) => expect(read(line).name).toBe(name));
});

describe('where a setting comes from', () => {
  const files = {
    'home/conf/spark-defaults.conf': 'spark.executor.memory 2g\nspark.only.default  yes \nother=1',
    'own.properties': 'spark.executor.memory=3g',
  };
  const variables = { SPARK_HOME: 'home', SPARK_EXECUTOR_MEMORY: '1g' };

  it.each([
    ['', '2g', 'yes'],
    ['--properties-file own.properties', '3g', undefined],
    ['--properties-file own.properties --load-spark-defaults', '3g', 'yes'],
    ['-c spark.executor.memory=4g --properties-file own.properties', '4g', undefined],
    ['--executor-memory 5g -c spark.executor.memory=4g', '5g', 'yes'],
  ])('with "%s"', (flags, memory, fromDefaults) => {
    const { conf } = read(`${flags} a.jar`, variables, files);
    expect([conf.get('spark.executor.memory'), conf.get('spark.only.default')]).toEqual([memory, fromDefaults]);
  });

  it('takes the environment last, and SPARK_CONF_DIR in place of SPARK_HOME', () => {
    expect(read('a.jar', { ...variables, SPARK_CONF_DIR: 'empty' }, files).conf.get('spark.executor.memory')).toBe(
      '1g',
    );
  });

  it('ships the other conf files', () => {
    const folders = {
      'c/log4j2.properties': '',
      'c/a.template': '',
      'c/spark-defaults.conf': '',
      'h/core-site.xml': '',
    };
    expect(read('a.jar', { SPARK_CONF_DIR: 'c', HADOOP_CONF_DIR: 'h' }, folders).confFiles).toEqual({
      'log4j2.properties': 'c/log4j2.properties',
      'core-site.xml': 'h/core-site.xml',
    });
  });

  it('says what it leaves out', () => {
    const { conf, warnings } = read('--queue q -c other=1 -c spark.kubernetes.driver.pod.name=p a.jar');
    expect(conf.size).toBe(0);
    expect(warnings.join()).toMatch(/--queue.*"other".*pod\.name/);
  });
});

describe('a submitted job', () => {
  it.each([
    ['--master yarn', 'YARN'],
    ['--master local[2]', 'Kubernetes only'],
    ['--deploy-mode client', 'client mode'],
    ['--remote sc://host', 'Spark Connect'],
    ['-c spark.kubernetes.driver.pod.featureSteps=a.B', 'JVM'],
    ['--executor-memory 4Gi', 'Write 4g'],
    ['--jars missing.jar', 'Cannot read missing.jar'],
  ])('is refused with %s', (flags, reason) => expect(() => prepare(`${flags} local:///a.jar`)).toThrow(reason));

  it('carries every local file that it names', () => {
    const files = { 'a.py': 'a', 'b.py': 'b', 'pod.yaml': 'spec: {}' };
    const { job } = prepare(
      '--py-files b.py,s3a://x/c.py -c spark.kubernetes.executor.podTemplateFile=pod.yaml a.py',
      files,
    );
    const contents = Object.entries(job.options.inlineFiles!).map(([path, content]) => [path, atob(content!)]);
    expect(Object.fromEntries(contents)).toEqual(files);
  });

  it('stays the same job when a credential rotates, and no longer when anything else changes', () => {
    const digest = (line: string, script = 'a') => digestOf(prepare(line, { 'a.py': script }).job);
    const first = digest('-c spark.x=1 -c spark.db.password=one a.py --token one');
    expect(digest('-c spark.db.password=two -c spark.x=1 a.py --token two')).toBe(first);
    expect(digest('-c spark.x=2 -c spark.db.password=one a.py --token one')).not.toBe(first);
    expect(digest('-c spark.x=1 -c spark.db.password=one a.py --token one more')).not.toBe(first);
    expect(digest('-c spark.x=1 -c spark.db.password=one a.py --token one', 'b')).not.toBe(first);
  });
});

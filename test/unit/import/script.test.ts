import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Placeholders } from '../../../src/import/placeholders.ts';
import { Shell } from '../../../src/import/script/shell.ts';
import { fixture, imported } from './support.ts';

const SUBMIT = 'spark-submit -c spark.kubernetes.container.image=spark:3.5.5';
const JOB = `${SUBMIT} local:///a.py`;

describe('a script', () => {
  it('becomes a DAG in its order, with its dates and without its credentials', async () => {
    const files = { 'nightly.properties': fixture('nightly.properties') };
    const { code, comments, dag, job } = await imported(fixture('nightly.sh'), 'nightly.sh', files);
    expect(code).not.toContain('leak');
    expect(dag.stages.map(({ name, options }) => [name, options.after?.map((stage) => stage.name)])).toEqual([
      ['extract-orders', undefined],
      ['extract-refunds', undefined],
      ['publish', ['extract-orders', 'extract-refunds']],
    ]);
    expect(dag.options.defaults).toMatchObject({ image: 'registry.example.com/etl:2027.01', restart: 'never' });
    expect(job({}, 1)).toMatchObject({
      args: ['refunds', '2027-02-28', '--dsn', 'etl:$(DB_PASSWORD)@db'],
      driver: { memory: '2g', annotations: { owner: 'Zoë' } },
      executor: { instances: 4 },
      conf: { 'spark.sql.extensions': 'a.First,b.Second', 'spark.executor.memory': '4g' },
    });
    expect(job({ DAY: '2026-12-31' }, 2)).toMatchObject({
      main: 'local:///opt/etl/etl.jar',
      args: ['dt=20261231', 'it\'s "done"'],
    });
    expect(comments).toMatch(/Not carried over: source \(line 3\), tee \(line 23\), curl \(line 35\)/);
  });

  it.each([
    [`${JOB} $(date +%Y%m%d) \`date -d '2 days ago' +%F\` $(date -v-1d +%d)`, {}, ['20270301', '2027-02-27', '28']],
    [`D=$1; ${JOB} $(date -d "$D -1 day" +%F) \${D:0:4}`, { D: '2028-03-01' }, ['2028-02-29', '2028']],
    [`NOW=$(date +%s); ${JOB} $NOW`, { NOW: '5' }, ['5']],
    [`${JOB} $(hostname) $$`, { line1: 'a', line1_2: 'b' }, ['a', 'b']],
    [`E=dev; while getopts e: o; do case $o in e) E=$OPTARG;; esac; done; ${JOB} $E`, {}, ['dev']],
    [`A=$1; shift; B=$1; ${JOB} $A $B`, { A: 'a', B: 'b' }, ['a', 'b']],
    [`[ -z "$D" ] && D=$(date +%F)\n${JOB} $D`, {}, ['2027-03-01']],
    [`case $1 in a) R=eu;; b) R=us;; *) exit 1;; esac; ${JOB} $R`, { R: 'us' }, ['us']],
    [`: \${R:=eu}; CMD="${JOB} $R"; eval $CMD`, {}, ['eu']],
    [`out=$(nohup ${JOB} {{ ds }})`, {}, ['2027-02-28']],
    [`${SUBMIT} $EXTRA_OPTS --name a local:///a.py x`, {}, ['x']],
  ])('passes the arguments of %s', async (script, params, args) => {
    expect((await imported(script)).job(params).args).toEqual(args);
  });

  it.each([
    [`for try in 1 2 3; do ${JOB} && break; done`, 'Whether and how often it ran depended on line 1'],
    [`\nif [ -f x ]; then ${JOB}; fi`, 'depended on line 2'],
    [`${JOB} "$@"`, "passes on the script's own arguments"],
    [`${SUBMIT} --master yarn --queue q local:///a.py`, 'ran on the master "yarn"'],
    [`${SUBMIT} --properties-file gone.conf local:///a.py`, 'Cannot read gone.conf'],
    [
      `${SUBMIT} -c spark.kubernetes.driver.podTemplateFile=pod.yaml local:///a.py`,
      'Not carried over: the pod template pod.yaml',
    ],
    [`${SUBMIT} --principal p --keytab /etc/a.keytab local:///a.py`, 'Put the keytab /etc/a.keytab in this Secret'],
    ['spark-submit local:///a.py', 'No image was named'],
  ])('says what became of %s', async (script, remark) => {
    const { comments, dag } = await imported(script);
    expect(dag.stages).toHaveLength(1);
    expect(comments).toContain(remark);
  });

  it.each([
    `${JOB} --api-key=leak`,
    `${JOB} \${URL:-postgres://u:leak@db}`,
    `${JOB} --password "\${P:-leak}"`,
    `TOKEN=\${TOKEN:-leak}; ${JOB} $TOKEN`,
    `PASSWORD=leak; ${SUBMIT} -c spark.kubernetes.driver.annotation.a=$PASSWORD --name $PASSWORD local:///a.py`,
    `${SUBMIT} --repositories https://u:leak@maven --jars https://u:leak@host/a.jar local:///a.py`,
    `${SUBMIT} --driver-java-options '-Da=b -Dpassword=leak' local:///a.py`,
    `${SUBMIT} -c spark.kubernetes.authenticate.driver.oauthToken=leak -c spark.executorEnv.SECRET=leak local:///a.py`,
    `spark-submit --name 'a' https://u:leak@host/a.py`,
  ])('copies no credential from %s', async (script) => {
    const { code, dag } = await imported(script);
    expect(code).not.toContain('leak');
    expect(dag.options.params).toBeUndefined();
  });

  it('gives a volume its field, unless the field cannot say all of it', async () => {
    const key = '-c spark.kubernetes.executor.volumes.hostPath';
    const volumes = `${key}.a.mount.path=/a ${key}.a.mount.readOnly=true ${key}.a.options.path=/x ${key}.b.mount.path=/b ${key}.b.options.path=/y ${key}.b.options.type=Directory`;
    const { executor, conf } = (await imported(`${SUBMIT} ${volumes} local:///a.py`)).job();
    expect(executor.volumes).toEqual({ a: { mountPath: '/a', readOnly: true, hostPath: { path: '/x' } } });
    expect(Object.keys(conf)).toHaveLength(3);
  });

  it('ships a file that lies beside it', async () => {
    const { job } = await imported(`${SUBMIT} "$(dirname "$0")/a.py"`, 'job.sh', { './a.py': 'print(1)' });
    expect(job().main).toBe('./a.py');
  });

  it.each([
    ['echo spark-submit a.py # spark-submit', 'never calls spark-submit'],
    ['\nspark-submit "a.py', 'job.sh: line 2: this is not valid shell'],
    ['\n\nspark-submit --memory 2g a.py', 'job.sh: line 3: spark-submit has no option --memory'],
    ['spark-submit --name a \\ \n a.py', 'a space after a line'],
    ['f() { f; }; f', 'recurses too far'],
  ])('refuses %j', (script, message) => expect(imported(script)).rejects.toThrow(message));

  it('makes the same words as bash', () => {
    const prelude = `A='a  b'; E=''; S=' c '; L=(x 'y z' ''); N=(); A+=" d"; f() { spark-submit "$@" $2; }\n`;
    const piece = fc.constantFrom(
      ...[
        '.w',
        "'q r'",
        '"$A"',
        '$A',
        '$E',
        '"$E"',
        '$S',
        "''",
        '\\ ',
        '"\\$A\\n"',
        "$'t\\tu'",
        '\\\n',
        '${E:-v}',
        '"${A:+p q}"',
      ],
      ...[
        '"${L[@]}"',
        '${L[@]}',
        '"${L[*]}"',
        '"${N[@]}"',
        '${L[1]}',
        '"${A//a/z}"',
        '${A:1:3}',
        '"$(echo $A)"',
        '${E-u}',
        ' ',
        ' ',
      ],
    );
    const lines = fc.sample(fc.array(piece, { maxLength: 5 }), { seed: 1, numRuns: 500 });
    const script =
      prelude +
      lines.map((pieces, index) => `${index % 2 ? 'f' : 'spark-submit'} ${index} ${pieces.join('')} end`).join('\n');
    const printed = execFileSync('bash', ['-c', `spark-submit() { printf '%s|' "$@"; echo; }\n${script}`], {
      encoding: 'utf8',
    });
    const ours = new Shell(script, new Placeholders()).calls.map(({ argv }) => `${argv.join('|')}|`);
    expect(ours).toEqual(printed.trimEnd().split('\n'));
  });
});

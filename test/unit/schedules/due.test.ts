import { expect, it } from 'vitest';
import { MINUTE } from '../../../src/dag/zone.ts';
import { defineDag } from '../../../src/index.ts';
import { dueBetween } from '../../../src/schedules/due.ts';

const at = Date.parse;
const dagOf = (schedule) =>
  defineDag({ name: 'orders', schedule: { cron: '0 2 * * *', ...schedule } }, (dag) => {
    dag.approval('early', { readyBy: '01:00' });
    dag.approval('late', { readyBy: '07:00' });
  });
const told = (due) =>
  due.map(({ why, tick, stages }) => [why, new Date(tick).toISOString().slice(5, 13), stages].join(' ').trim());

it('makes each thing due at exactly one of a day of looks', () => {
  const [dag, start] = [dagOf({}), at('2027-01-04T00:00:20Z')];
  const looks = Array.from({ length: 24 * 60 }, (_, n) =>
    dueBetween(dag, start + n * MINUTE, start + (n + 1) * MINUTE),
  );
  expect(told(looks.flat())).toEqual([
    'deadline 01-03T02 early',
    'expired 01-03T02',
    'fresh 01-04T02',
    'deadline 01-04T02 late',
  ]);
});

it('after an outage, leaves the ticks that Temporal will still catch up', () => {
  const due = dueBetween(dagOf({}), at('2027-01-03T01:00Z'), at('2027-01-05T04:00Z'));
  expect(told(due.filter(({ why }) => why !== 'deadline'))).toEqual([
    'expired 01-04T02',
    'expired 01-03T02',
    'expired 01-02T02',
  ]);
});

it('expects nothing before the start date', () => {
  expect(dueBetween(dagOf({ startDate: '2027-01-05' }), 0, at('2027-01-04T08:00Z'))).toEqual([]);
});

it("gives a weekly DAG's deadline on its own day only", () => {
  const dag = dagOf({ cron: '0 2 * * MON' });
  expect(told(dueBetween(dag, at('2027-01-04T06:59Z'), at('2027-01-04T07:00Z')))).toEqual(['deadline 01-04T02 late']);
  expect(dueBetween(dag, at('2027-01-05T06:59Z'), at('2027-01-05T07:00Z'))).toEqual([]);
});

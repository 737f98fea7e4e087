import { expect, it } from 'vitest';
import { CAUSES, mergeStatus, podStatus } from '../../src/sandbox/node/pod-status.ts';

const waiting = { state: { waiting: {} } };
const running = { state: { running: {} }, ready: true };
const exited = (exitCode: number) => ({ state: { terminated: { exitCode } } });
const statusOf = (containers: object[], facts: object = {}) =>
  podStatus({ containers, initContainers: [], isInitialized: true, isOver: false, ...facts } as any);

it.each([
  ['one container has yet to start', [running, waiting], {}, 'Pending'],
  ['a sidecar outlives the job', [exited(0), running], {}, 'Running'],
  ['every container exits 0', [exited(0), exited(0)], { isOver: true }, 'Succeeded'],
  ['one container fails', [exited(0), exited(1)], { isOver: true }, 'Failed'],
  ['an init container fails', [waiting], { isOver: true }, 'Failed'],
  ['an evicted container exits 0', [exited(0)], { isOver: true, cause: CAUSES.pressure }, 'Failed'],
  ['a container exits 0 in a shutdown', [exited(0)], { isOver: true, cause: CAUSES.shutdown }, 'Succeeded'],
])('when %s', (_, containers, facts, phase) => expect(statusOf(containers, facts).phase).toBe(phase));

it('holds back the cause until the pod is over', () => {
  expect(statusOf([running], { cause: CAUSES.shutdown })).toEqual(statusOf([running]));
});

it("keeps a terminal phase, others' conditions and the time of one that has not changed", () => {
  const [before, now] = [new Date(0), new Date(1000)];
  const disruption = { type: 'DisruptionTarget', status: 'True', reason: 'DeletionByPodGC' };
  const conditions = [
    disruption,
    { type: 'Initialized', status: 'True', lastTransitionTime: before },
    { type: 'Ready', status: 'False', reason: 'ContainersNotReady', lastTransitionTime: before },
  ];
  const merged = mergeStatus({ phase: 'Failed', conditions }, statusOf([running]), now);
  expect(merged.phase).toBe('Failed');
  expect(merged.conditions?.slice(0, 3)).toEqual([
    disruption,
    conditions[1],
    { type: 'Ready', status: 'True', lastTransitionTime: now },
  ]);
});

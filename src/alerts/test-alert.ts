import { randomUUID } from 'node:crypto';
import type { Project } from '../config/project.ts';
import type { Alert } from './channel.ts';
import { channelsOf, trySend } from './send.ts';

export interface TestResult {
  channel: string;
  /** Absent when the receiver accepted the alert. */
  error?: string;
}

/** Sends one alert from this process to every channel, whatever its filters, and does not retry. */
export function sendTestAlert({ config, name }: Pick<Project, 'config' | 'name'>): Promise<TestResult[]> {
  const key = `sparkdag-test-${randomUUID()}`;
  const alert: Alert = {
    key,
    id: `${key}-1`,
    event: 'test',
    severity: 'info',
    installation: name,
    dag: 'test',
    tags: [],
    title: `Test alert from ${name}`,
    message: 'Nothing is wrong. Someone is checking that alerts arrive here.',
    startedAt: new Date().toISOString(),
  };
  return Promise.all(
    [...channelsOf(config)].map(async ([channel, target]) => ({
      channel,
      error: (await trySend(target, alert))?.message,
    })),
  );
}

import { expect, onTestFinished, test } from 'vitest';
import { alertActivities } from '../../src/activities/alerts.ts';
import { incidentId } from '../../src/alerts/policy.ts';
import { loadProject } from '../../src/config/load.ts';
import { createProject } from '../support/bed.ts';
import { startHttpReceiver } from '../support/receivers.ts';

test('a trouble that loops report without end is sent once, and its history stays bounded', async () => {
  const http = await startHttpReceiver();
  const bed = await createProject(`export default defineConfig({ ...base, alerts: [
    slack({ url: '${http.url}/up' }), slack({ url: '${http.url}/down' }),
  ] });`);
  onTestFinished(async () => void (await Promise.all([http.close(), bed.close()])));
  http.answers['/down'] = [503, { 'retry-after': '2' }];
  await bed.startWorker();
  const project = await loadProject(`${bed.dir}/sparkdag.config.ts`);
  const { raiseAlert, resolveAlerts } = alertActivities({ project, temporal: bed.temporal, logger: console as any });
  const trouble = { event: 'stuck', dag: 'orders', run: { key: 'k', date: 'd' }, message: 'm', nextStep: 'n' } as const;
  const incident = bed.temporal.workflow.getHandle(incidentId(bed.name, trouble));

  await raiseAlert(trouble);
  const { runId } = await incident.describe();
  for (let count = 0; count < 4200; count++) await raiseAlert(trouble);
  await expect.poll(async () => (await incident.describe()).runId).not.toBe(runId);

  await resolveAlerts(trouble);
  delete http.answers['/down'];
  await incident.result();
  for (const path of ['/up', '/down']) {
    expect(http.accepted(path).map(({ body }) => body.text)).toEqual(['Stuck: orders d', 'Recovered: orders d']);
  }
});

import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Browser, Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { LABELS } from '../../src/labels.ts';
import { createProject, type Project } from '../support/bed.ts';
import { launchBrowser } from './browser.ts';

const config = (cleanArgs: string[]) => `
const here = (name) => new URL(name, import.meta.url).pathname;
const ledger = 'ledger=' + here('ledger');
const orders = defineDag({ name: 'orders', defaults: { restart: 'never' } }, (dag) => {
  const extract = dag.spark('extract', { args: [ledger, 'sleep=1s'] });
  const clean = dag.spark('clean', { after: [extract], args: [ledger, ...${JSON.stringify(cleanArgs)}] });
  dag.spark('publish', { after: [clean], args: [ledger] });
});
const branches = defineDag({ name: 'branches', defaults: { restart: 'never' } }, (dag) => {
  dag.spark('slow', { args: [ledger, 'wait-for=' + here('go')] });
  dag.spark('flaky', { args: [ledger, 'fail-first=1:' + here('count')] });
});
const yearly = defineDag({ name: 'yearly', schedule: { cron: '0 2 1 1 *' } }, (dag) => void dag.spark('close', { args: [ledger] }));
export default defineConfig({ ...base, dags: [orders, branches, yearly] });
`;

let project: Project;
let worker: Awaited<ReturnType<Project['startWorker']>>;
let browser: Browser;
let page: Page;

const open = (path: string) => page.goto(`${project.link.temporalUi}/namespaces/default/${path}`);
const statusOf = async (id: string) => (await project.temporal.workflow.getHandle(id).describe()).status.name;
const see = (text: string | RegExp) => page.getByText(text).filter({ visible: true }).first().waitFor();

/** The stages whose containers really started, in order. */
async function started(dag: string): Promise<string[]> {
  const lines = (await readFile(join(project.dir, 'ledger'), 'utf8')).split('\n').filter(Boolean);
  const starts = lines.map((line) => JSON.parse(line)).filter(({ event }) => event === 'start');
  return starts.filter(({ labels }) => labels[LABELS.dag] === dag).map(({ labels }) => labels[LABELS.stage]);
}

/** Kept only when SPARKDAG_SCREENSHOTS names a folder. */
async function screenshot(name: string) {
  const dir = process.env.SPARKDAG_SCREENSHOTS;
  if (!dir) return;
  await mkdir(dir, { recursive: true });
  await page.screenshot({ path: join(dir, `${name.replace(/\W+/g, '-')}.png`) });
}

async function startFromForm(dag: string, data?: string): Promise<string> {
  const id = `${project.name}-${dag}`;
  await open('workflows/start-workflow');
  await page.locator('#workflowId').fill(id);
  await page.locator('#taskQueue').fill(project.name);
  await page.locator('#workflowType').fill(dag);
  // The banner and the reformatted data both move the button, so they must come before the click.
  await see('Task Queue is Active');
  if (data) {
    await page.locator('.cm-content').first().fill(data);
    await page.locator('#workflowId').focus();
  }
  await page.getByRole('button', { name: 'Start Workflow' }).click();
  await expect.poll(() => statusOf(id).catch(() => undefined)).toBeDefined();
  return id;
}

beforeAll(async () => {
  project = await createProject(config(['log=AnalysisException: no column amount', 'exit=1']), {
    files: { ledger: '' },
  });
  [worker, browser] = await Promise.all([project.startWorker(), launchBrowser()]);
  page = await browser.newPage({ viewport: { width: 1400, height: 1100 } });
  page.setDefaultTimeout(60_000);
});

afterEach(({ task }) => screenshot(task.name));

afterAll(async () => {
  await browser?.close();
  await project?.close();
});

it('starts a DAG from the form, shows why it failed, and after a fix Reset runs only what failed', async () => {
  const id = await startFromForm('orders', '{ "date": "2024-03-01" }');
  await expect.poll(() => statusOf(id)).toBe('FAILED');
  await open(`workflows/${id}`);
  await see(/Stage .?"clean.?" failed \(application\)/);
  await see('AnalysisException: no column amount');
  await see('press Reset');
  await screenshot('failed');
  await page.getByRole('tab', { name: 'User Metadata' }).click();
  const details = page.frameLocator('iframe >> nth=-1');
  expect(await details.getByRole('row', { name: /^clean/ }).innerText()).toMatch(/failed[\s\S]*application/);
  await screenshot('details');

  await project.writeConfig(config([]));
  await worker.stop();
  worker = await project.startWorker();
  await page.getByRole('button', { name: 'Reset', exact: true }).click();
  const dialog = page.locator('dialog[open]');
  await dialog.locator('button:has(#reset-event-id)').click();
  await screenshot('reset');
  await dialog.getByRole('option').last().click();
  await dialog.getByRole('button', { name: 'Confirm' }).click();

  await expect.poll(() => statusOf(id)).toBe('COMPLETED');
  expect(await started('orders')).toEqual(['extract', 'clean', 'clean', 'publish']);
  await open(`workflows/${id}`);
  await see('clean #2');
});

it('retries a stage of an open run, while its other branch goes on', async () => {
  const id = await startFromForm('branches');
  const states = async () => {
    const result: any = await project.temporal.workflow.getHandle(id).query('status');
    return result?.state.stages.map(({ status }) => status);
  };
  await expect.poll(states).toEqual(['running', 'failed']);
  await open(`workflows/${id}`);
  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send an Update' }).click();
  const dialog = page.locator('dialog[open]');
  await dialog.locator('button:has(#update-select)').click();
  await screenshot('updates');
  await dialog.getByRole('option', { name: /^retryStage/ }).click();
  await dialog.locator('.cm-content').fill('{ "stage": "flaky" }');
  await dialog.getByRole('button', { name: 'Submit' }).click();

  await expect.poll(states).toEqual(['running', 'succeeded']);
  await writeFile(join(project.dir, 'go'), '');
  await expect.poll(() => statusOf(id)).toBe('COMPLETED');
  expect((await started('branches')).sort()).toEqual(['flaky', 'flaky', 'slow']);
});

it('triggers a schedule', async () => {
  const schedule = project.temporal.schedule.getHandle(`${project.name}.yearly`);
  await expect.poll(() => schedule.describe().catch(() => undefined)).toBeDefined();
  await open(`schedules/${schedule.scheduleId}`);
  await page.getByRole('button', { name: 'Schedule Actions' }).click();
  await page.getByRole('menuitem', { name: 'Trigger' }).click();
  await page.locator('dialog[open]').getByRole('button', { name: 'Trigger' }).click();

  const actions = async () => (await schedule.describe()).info.recentActions;
  await expect.poll(actions).toHaveLength(1);
  const [{ action }] = (await actions()) as any;
  await expect.poll(() => statusOf(action.workflow.workflowId)).toBe('COMPLETED');
  expect(await started('yearly')).toEqual(['close']);
});

it('says what is valid when the form names no DAG', async () => {
  const id = await startFromForm('ordrs');
  await expect.poll(() => statusOf(id)).toBe('FAILED');
  await open(`workflows/${id}`);
  await see('Use one of: orders, branches, yearly');
});

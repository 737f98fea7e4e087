import { withSession } from '../../client/session.ts';
import { forgetSucceededJob, type SubmitOptions, submitJob } from '../../client/submit.ts';
import { findConfig } from '../../config/locate.ts';
import { Project } from '../../config/project.ts';
import type { SubmittedJob } from '../../import/submitted-job.ts';
import { Clusters } from '../../kubernetes/clusters.ts';
import type { CommonOptions } from '../options.ts';
import { announce, type FollowOptions } from './started.ts';

const SENTENCES = {
  started: (id: string) => `Started ${id}.`,
  attached: (id: string) => `${id} is already running.`,
  retried: (id: string) => `Retrying ${id}, which did not succeed before.`,
  succeeded: (id: string) => `${id} has already succeeded, so nothing runs.`,
};

/** Works without a config too: the job then goes to the default task queue and the kubeconfig's cluster. */
export async function submitAndFollow(
  job: SubmittedJob,
  options: CommonOptions & FollowOptions & SubmitOptions,
  warn: (text: string) => void,
): Promise<void> {
  await withSession(options.config ?? findConfig() ?? new Project({}, process.cwd()), async (session) => {
    const clusters = new Clusters(session.project);
    try {
      const submitted = await submitJob(session, clusters, job, { ...options, warn });
      const { id, outcome } = submitted;
      const facts = { id, outcome };
      await announce(session, SENTENCES[outcome](id), facts, options);
      await forgetSucceededJob(session, clusters, submitted).catch((error: Error) => warn(error.message));
    } finally {
      await clusters.close();
    }
  });
}

import { type ConnectionOptions, defaultGrpcRetryOptions, makeGrpcRetryInterceptor } from '@temporalio/client';

type Interceptor = NonNullable<ConnectionOptions['interceptors']>[number];
type Call = ReturnType<Parameters<Interceptor>[1]>;

const GRPC_CANCELLED = 1;

const cancelledCall = (details: string): Call =>
  ({
    start: (metadata, listener) => listener?.onReceiveStatus?.({ code: GRPC_CANCELLED, details, metadata }),
    sendMessage(_message) {},
    halfClose() {},
  }) as Call;

/**
 * The SDK's own retries. It makes each from a timer that outlives an abort, and on a connection that has closed since,
 * the throw would end the process: a command would exit 1 after its run had succeeded.
 */
export function retries(): Interceptor {
  const retrying = makeGrpcRetryInterceptor(defaultGrpcRetryOptions());
  return (options, nextCall) => {
    let isRetry = false;
    return retrying(options, (callOptions) => {
      try {
        return nextCall(callOptions);
      } catch (error) {
        if (!isRetry) throw error;
        return cancelledCall(String(error));
      } finally {
        isRetry = true;
      }
    });
  };
}

/** Files that never change, in a folder for each attempt. */
export interface LogFiles {
  put(appId: string, name: string, text: string, signal?: AbortSignal): Promise<void>;
  /** The names of an attempt's files, in no order. */
  list(appId: string, signal?: AbortSignal): Promise<string[]>;
  get(appId: string, name: string, signal?: AbortSignal): Promise<string>;
}

export interface LogStore extends LogFiles {
  /** For messages: a path or an `s3://` address. */
  readonly place: string;
  /** Deletes the files written before this time, of those whose names are ours. */
  prune(before: number, isOurs: (name: string) => boolean): Promise<void>;
  close(): void;
}

import type { EnvRef, SecretRef } from '../references.ts';

export type ConfValue = string | SecretRef | EnvRef;

/** A job's Spark settings, read as Spark reads them. */
export class Conf extends Map<string, ConfValue> {
  /** The keys that the user set to `null`. They get no default from us. */
  unset: ReadonlySet<string> = new Set();

  copy(): Conf {
    return Object.assign(new Conf(this), { unset: this.unset });
  }

  /** The value, unless it is a reference. */
  text(key: string): string | undefined {
    const value = this.get(key);
    return typeof value === 'string' ? value : undefined;
  }

  number(key: string): number | undefined {
    const value = this.text(key);
    return value === undefined ? undefined : Number(value);
  }

  flag(key: string): boolean | undefined {
    const value = this.text(key);
    return value === undefined ? undefined : value.trim().toLowerCase() === 'true';
  }

  /** The literal values whose keys start with `prefix`, by the rest of the key. */
  under(prefix: string): Record<string, string> {
    const found: [string, string][] = [];
    for (const [key, value] of this) {
      if (typeof value === 'string' && key.startsWith(prefix)) found.push([key.slice(prefix.length), value]);
    }
    return Object.fromEntries(found);
  }

  setDefaults(defaults: Record<string, string | number | boolean | undefined>): void {
    for (const [key, value] of Object.entries(defaults)) {
      if (value !== undefined && !this.has(key) && !this.unset.has(key)) this.set(key, String(value));
    }
  }
}

const SPARK_SIZE = /^(\d+)(b|[kmgtp]b?)?$/i;
const QUANTITY = /^(\d+(?:\.\d+)?)([KMGTP]i|[kMGTP])?$/;
const MEBIBYTE = 2 ** 20;

const powerOf = (unit: string): number => 'bkmgtp'.indexOf(unit.charAt(0).toLowerCase());

/** A size in Spark's notation, in whole MiB, or NaN. As in Spark, units are binary and the default one is MiB. */
export function toMebibytes(size: string): number {
  const [, amount, unit = 'm'] = SPARK_SIZE.exec(size.trim()) ?? [];
  return Math.floor((Number(amount) * 1024 ** powerOf(unit)) / MEBIBYTE);
}

/** A quantity in Kubernetes' notation as a plain number, or NaN. */
export function toAmount(quantity: string): number {
  if (quantity.endsWith('m')) return toCores(quantity);
  const [, amount, unit = 'b'] = QUANTITY.exec(quantity) ?? [];
  return Number(amount) * (unit.endsWith('i') ? 1024 : 1000) ** powerOf(unit);
}

export const quantityToMebibytes = (size: string): number => toAmount(size) / MEBIBYTE;

/** `500m` or `1.5` as a number of cores, or NaN. */
export function toCores(cpu: string): number {
  const [, amount, milli] = /^(\d+(?:\.\d+)?|\.\d+)(m?)$/.exec(cpu.trim()) ?? [];
  return Number(amount) / (milli ? 1000 : 1);
}

/** What is wrong with a memory size for Spark, which the JVM must accept as well. */
export function sparkSizeProblem(size: string): string | undefined {
  if (/^\d+[kmgt]$/i.test(size)) return undefined;
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?([kmgt])i?b?$/i.exec(size) ?? [];
  if (!amount || !unit) return `"${size}" is not a size. Write a whole number and a unit, such as 512m or 4g.`;
  const better = amount.includes('.')
    ? `${Math.ceil(Number(amount) * 1024 ** (powerOf(unit) - 2))}m`
    : amount + unit.toLowerCase();
  return `Spark does not accept the size "${size}". Write ${better}.`;
}

export function quantityProblem(size: string): string | undefined {
  if (QUANTITY.test(size)) return undefined;
  const [, amount = '4', unit = 'g'] = /^(\d+(?:\.\d+)?) ?([kmgt])i?b?$/i.exec(size) ?? [];
  return `Kubernetes does not read "${size}" as a size in bytes. Write it as in ${amount}${unit.toUpperCase()}i.`;
}

export const cpuProblem = (cpu: string): string | undefined =>
  toCores(cpu) > 0 ? undefined : `"${cpu}" is not an amount of CPU. Write cores, as in 2 or 0.5, or 500m.`;

/** A container's memory may be in either notation. `512m` is Spark's, since nobody means half a byte. */
export const containerMebibytes = (size: string): number =>
  /^\d+[mgt]$/.test(size) ? toMebibytes(size) : quantityToMebibytes(size) || toMebibytes(size);

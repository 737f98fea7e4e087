const hoursAhead = 12 - new Date().getUTCHours();

/** A zone in which it is now about noon, so that no test meets midnight. */
export const NOON = {
  timeZone: `Etc/GMT${hoursAhead > 0 ? '-' : '+'}${Math.abs(hoursAhead)}`,
  offsetMs: hoursAhead * 3_600_000,
};

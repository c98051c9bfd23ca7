const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

export const count = (value) => value.toLocaleString(undefined, { maximumFractionDigits: 2 });

export function bytes(value) {
  const power = UNITS.findLastIndex((_, step) => step === 0 || value >= 1024 ** step);
  return `${+(value / 1024 ** power).toFixed(1)} ${UNITS[power]}`;
}

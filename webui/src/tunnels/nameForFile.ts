const LONGEST_NAME = 15;
const IN_LINUX = ["all", "default", "lo"];

/** A valid tunnel name that is close to the file's, as `penstock tunnel import` makes it; or "". */
export function nameForFile(fileName: string): string {
  const stem = fileName
    .toLowerCase()
    .replace(/(\.conf)?(\.txt)?$/, "")
    .replaceAll("ß", "ss")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  const name = stem.match(/[a-z0-9]+/g)?.join("-") ?? "";
  const valid = /^\d/.test(name) || IN_LINUX.includes(name) ? `wg-${name}` : name;
  return valid.slice(0, LONGEST_NAME).replace(/-$/, "");
}

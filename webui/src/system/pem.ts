import { textOf } from "../files";

const KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?-----END [A-Z ]*PRIVATE KEY-----\s*/g;
const LARGEST_FILE = 1 << 20;

/** It begins with an ASN.1 sequence, which is long or has a version first. */
const isDer = ([tag, length = 0, next]: Uint8Array) =>
  tag === 0x30 && ((length >= 0x80 && length <= 0x84) || next === 0x02);

/** As PEM, also if the file is DER. The gateway goes by the content, and not by the label. */
export async function pemOf(file: File, isKey: boolean): Promise<string> {
  if (file.size > LARGEST_FILE) throw new Error("This is too large to be a certificate or a key");
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (!isDer(bytes)) return textOf(file);
  const label = isKey ? "PRIVATE KEY" : "CERTIFICATE";
  const body = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return `-----BEGIN ${label}-----\n${body.replace(/.{1,64}/g, "$&\n")}-----END ${label}-----\n`;
}

/** The text without its private key, and that key. */
export const splitKey = (text: string) => [text.replace(KEY, ""), text.match(KEY)?.[0]] as const;

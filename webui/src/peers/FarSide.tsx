import type { Schemas } from "../api/client";
import { FarSideFile } from "../tunnels/FarSideFile";
import { Notice } from "../ui/Bits";
import { OneTimeSecret } from "../ui/OneTimeSecret";
import { useFarSide } from "./peer";

export const privateKeyIn = (file: string) => file.match(/^PrivateKey = (\S+=)$/m)?.[1];

interface Props {
  tunnel: string;
  exported: Schemas["Export"];
  /** The peer has shown that it has this file's keys. */
  isDelivered?: boolean;
  onDone?: () => void;
}

/** A peer's file. If it was made before the gateway had an address, that is filled in as it comes. */
export function FarSide({ tunnel, exported, isDelivered, onDone }: Props) {
  const isUnaddressed = !exported.endpoint;
  const arrived = useFarSide(tunnel, "", isUnaddressed).data?.endpoint;
  const late = isUnaddressed && arrived;
  const text = late
    ? exported.file.replace(/\n# Endpoint = <.*/, `\nEndpoint = ${late}`)
    : exported.file;
  const secret = privateKeyIn(text);

  const file = (onKept?: () => void) => (
    <>
      {late ? (
        <Notice tone="good">
          The gateway can now be reached at <code>{late}</code>, and the file says so. If you saved
          it earlier, save it again.
        </Notice>
      ) : (
        exported.warnings.map((warning) => (
          <Notice key={warning} tone={isUnaddressed ? "warn" : "plain"}>
            {warning} {isUnaddressed && "While this stays open, it is filled in for you."}
          </Notice>
        ))
      )}
      <FarSideFile
        name={`${tunnel}.conf`}
        text={text}
        qrCodeSvg={exported.qr_code_svg}
        onKept={onKept}
      >
        There, run <code>wg-quick up ./{tunnel}.conf</code>
      </FarSideFile>
    </>
  );
  if (!secret) return file();
  return (
    <OneTimeSecret what="the private key" secret={secret} isDelivered={isDelivered} onDone={onDone}>
      {file}
    </OneTimeSecret>
  );
}

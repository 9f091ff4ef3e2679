import { Download } from "lucide-react";
import type { ReactNode } from "react";

import { download } from "../files";
import { count } from "../format";
import { Code } from "../ui/Bits";
import { Button } from "../ui/Button";

interface Props {
  name: string;
  text: string;
  qrCodeSvg?: string | null;
  /** It has been saved or copied. */
  onKept?: () => void;
  /** What to do with it there. */
  children: ReactNode;
}

const MOST_ITEMS_SHOWN = 24;

/** A hub's file may list thousands of networks on one line. */
function shortened(line: string) {
  const items = line.split(", ");
  const more = items.length - MOST_ITEMS_SHOWN;
  if (more <= 0) return line;
  return `${items.slice(0, MOST_ITEMS_SHOWN).join(", ")} … and ${count(more)} more when you save or copy it`;
}

/** The far side's file, to save, copy or scan. */
export function FarSideFile({ name, text, qrCodeSvg, onKept, children }: Props) {
  function save() {
    download(name, text);
    onKept?.();
  }
  return (
    <>
      <div className="far-side">
        <Code
          text={text}
          shown={text.split("\n").map(shortened).join("\n")}
          what="the file"
          onCopied={onKept}
        />
        {qrCodeSvg && (
          <img
            alt="The file as a QR code"
            src={`data:image/svg+xml,${encodeURIComponent(qrCodeSvg)}`}
          />
        )}
      </div>
      <div className="row">
        <Button look="primary" icon={<Download />} onClick={save}>
          Download {name}
        </Button>
        <span className="muted small">{children}</span>
      </div>
    </>
  );
}

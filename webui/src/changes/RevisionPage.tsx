import { Download, Undo2 } from "lucide-react";
import { useLocation, useParams } from "wouter";

import { dataOf, http, useStatus } from "../api/client";
import { download } from "../files";
import { moment } from "../format";
import { Button } from "../ui/Button";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Difference } from "./Difference";
import { type Terms, useChange } from "./Reviewer";
import { useRevision } from "./rollback";

export default function RevisionPage() {
  const path = { number: Number(useParams().number) };
  const revision = useRevision(path.number);
  const isCurrent = useStatus().data?.revision === path.number;
  const [, navigate] = useLocation();
  const change = useChange();

  async function rollBack() {
    const send = (terms: Terms) =>
      http.POST("/api/v1/revisions/{number}/rollback", { params: { ...terms, path } });
    if (await change(send, { alwaysAsk: true })) navigate("/changes");
  }

  async function save() {
    const document = await dataOf(
      http.GET("/api/v1/revisions/{number}/config", { params: { path } }),
    );
    download(`revision-${path.number}.json`, JSON.stringify(document, null, 2));
  }

  return (
    <Page
      title={`Revision ${path.number}`}
      trail={[["Changes", "/changes"]]}
      about={{ kind: "revision", query: revision }}
      actions={
        <>
          <Button icon={<Download />} onClick={save}>
            Download
          </Button>
          <Button
            look="primary"
            icon={<Undo2 />}
            needs={revision.data?.rollback_needs}
            blocked={isCurrent && "It is the current revision."}
            onClick={rollBack}
          >
            Roll back to this
          </Button>
        </>
      }
    >
      <Loaded query={revision}>
        {({ summary, author, time, difference }) => (
          <Card title={summary} hint={`By ${author}, ${moment(time)}`}>
            <Difference difference={difference} />
          </Card>
        )}
      </Loaded>
    </Page>
  );
}

import { useRef, useState } from "react";
import { useForm } from "react-hook-form";
import { useLocation } from "wouter";

import { dataOf, http, type Schemas, useTunnels } from "../api/client";
import { type Terms, useChange } from "../changes/Reviewer";
import { textOf } from "../files";
import { count, list, plural, shortList } from "../format";
import { Facts, Notice } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Box, FilePicker, Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Table } from "../ui/Table";
import { nameForFile } from "./nameForFile";
import { suggestTunnel } from "./suggest";
import type { Tunnel } from "./TunnelTable";

type WgQuickFile = Schemas["WgQuickFile"];

const MOST_PREVIEWED = 50;

const send = (body: WgQuickFile) => (params: Terms) =>
  http.POST("/api/v1/import/wg-quick", { params, body });

function Preview({ file, found }: { file: WgQuickFile; found: Schemas["Import"] }) {
  const { tunnel, warnings } = found;
  const peers = tunnel.peers ?? [];
  const [, navigate] = useLocation();
  const change = useChange();
  return (
    <Card title="Preview" hint="Nothing has been changed yet.">
      {warnings.length > 0 && <Notice tone="warn">{warnings.join("\n")}</Notice>}
      <Facts
        facts={[
          ["Tunnel", tunnel.name],
          ["UDP port", tunnel.listen_port],
          ["Addresses", list(tunnel.addresses)],
          ["Peers", count(peers.length)],
        ]}
      />
      <Table
        label="Peers in the file"
        rows={peers.slice(0, MOST_PREVIEWED)}
        empty="The file has no peers."
        columns={[
          { title: "Peer", look: "name", cell: (peer) => peer.name },
          { title: "Endpoint", look: "mono", cell: (peer) => peer.endpoint ?? "–" },
          { title: "Networks", look: "mono", cell: (peer) => shortList(peer.allowed_ips) },
        ]}
      />
      {peers.length > MOST_PREVIEWED && (
        <p className="muted">And {plural(peers.length - MOST_PREVIEWED, "more peer")}.</p>
      )}
      <div className="row">
        <Button
          look="primary"
          needs="operator"
          onClick={async () => (await change(send(file))) && navigate(`/tunnels/${tunnel.name}`)}
        >
          Import with {plural(peers.length, "peer")}
        </Button>
      </div>
    </Card>
  );
}

function Importer({ tunnels }: { tunnels: Tunnel[] }) {
  const { name } = suggestTunnel(tunnels);
  const suggested = useRef(name);
  const form = useForm({ defaultValues: { name, text: "" } });
  const [preview, setPreview] = useState<{ file: WgQuickFile; found: Schemas["Import"] }>();
  const typed = form.watch();

  /** A name that was typed stays. */
  async function pick(file: File) {
    const text = await textOf(file);
    const wanted = nameForFile(file.name);
    const isFree = wanted && !tunnels.some((tunnel) => tunnel.name === wanted);
    if ([suggested.current, ""].includes(form.getValues("name"))) {
      suggested.current = isFree ? wanted : name;
      form.setValue("name", suggested.current, { shouldValidate: true });
    }
    form.setValue("text", text, { shouldDirty: true, shouldValidate: true });
  }

  async function look(file: WgQuickFile) {
    setPreview({ file, found: await dataOf(send(file)({ query: { dry_run: true } })) });
  }

  return (
    <>
      <Card
        title="The file"
        hint="The one for this side of the tunnel, as in /etc/wireguard. Its hooks are never run."
      >
        <Form form={form} submit="Preview" needs="operator" onSubmit={look}>
          <FilePicker label="Choose a file" onPick={pick} />
          <Box name="text" label="Or paste it" rows={8} required />
          <Box name="name" label="Name of the tunnel" required />
        </Form>
      </Card>
      {preview?.file.text === typed.text && preview.file.name === typed.name && (
        <Preview {...preview} />
      )}
    </>
  );
}

export default function ImportPage() {
  return (
    <Page title="Import a wg-quick file" trail={[["Tunnels", "/tunnels"]]}>
      <div className="narrow">
        <Loaded query={useTunnels()}>{({ items }) => <Importer tunnels={items} />}</Loaded>
      </div>
    </Page>
  );
}

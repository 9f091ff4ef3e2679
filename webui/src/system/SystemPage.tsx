import { useParams } from "wouter";

import { useStatus } from "../api/client";
import { type Role, useRefusal } from "../api/session";
import { Empty } from "../ui/Bits";
import { Missing, Page, Tabs } from "../ui/Page";
import { Account } from "./Account";
import { Appliance } from "./Appliance";
import { Audit } from "./Audit";
import { Backup } from "./Backup";
import { Certificate } from "./Certificate";
import { Monitoring } from "./Monitoring";
import { Settings } from "./Settings";
import { Tokens } from "./Tokens";
import { Users } from "./Users";

const TABS = [
  ["Account", "/system", Account, "viewer"],
  ["Users", "/system/users", Users, "admin"],
  ["Tokens", "/system/tokens", Tokens, "admin"],
  ["Certificate", "/system/certificate", Certificate, "admin"],
  ["Monitoring", "/system/monitoring", Monitoring, "viewer"],
  ["Audit log", "/system/audit", Audit, "admin"],
  ["Backup", "/system/backup", Backup, "admin"],
] as const satisfies [string, string, unknown, Role][];

const APPLIANCE_TABS = [
  ["Settings", "/system/settings", Settings, "viewer"],
  ["Updates and power", "/system/appliance", Appliance, "viewer"],
] as const;

export default function SystemPage() {
  const { tab } = useParams();
  const all = [...TABS, ...APPLIANCE_TABS];
  const found = tab ? all.find(([, href]) => href === `/system/${tab}`) : TABS[0];
  const [, path, Shown, needs] = found ?? TABS[0];
  const status = useStatus().data;
  const offered = status?.appliance ? all : TABS;
  const refusal = useRefusal(needs);
  if (!found || (status && !offered.some(([, href]) => href === path))) {
    return <Missing kind="page" trail={[["System", "/system"]]} />;
  }
  return (
    <Page title="System">
      <Tabs label="System" path={path} tabs={offered.map(([label, href]) => [label, href])} />
      {refusal ? <Empty title="For admins only">{refusal}</Empty> : <Shown />}
    </Page>
  );
}

import {
  Activity,
  Cable,
  ChartLine,
  Cpu,
  History,
  LayoutDashboard,
  LogOut,
  Menu,
  Moon,
  Network,
  Settings,
  Stethoscope,
  Sun,
} from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";

import { useStatus } from "../api/client";
import { logOut } from "../api/session";
import logo from "../logo.svg";
import { Button } from "../ui/Button";
import { useTheme } from "./theme";

const SECTIONS = [
  ["Overview", /^\/$/, "/", LayoutDashboard],
  ["Pipeline", /^\/pipeline/, "/pipeline", Activity],
  ["Tunnels", /^\/(tunnels|ipsec|new-tunnel|import)/, "/tunnels", Cable],
  ["Network", /^\/network/, "/network", Network],
  ["Hardware", /^\/hardware/, "/hardware", Cpu],
  ["Changes", /^\/changes/, "/changes", History],
  ["Diagnostics", /^\/(diagnostics|drops)/, "/diagnostics", Stethoscope],
  ["System", /^\/system/, "/system", Settings],
] as const;

export const Brand = () => (
  <span className="brand">
    <img src={logo} alt="" width={24} height={24} />
    Penstock
  </span>
);

export function Sidebar({ user }: { user: string }) {
  const [path] = useLocation();
  const [isOpen, setOpen] = useState(false);
  const { theme, toggle } = useTheme();
  const hasGrafana = useStatus().data?.appliance?.has_grafana;
  return (
    <aside className={isOpen ? "sidebar open" : "sidebar"}>
      <div className="sidebar-top">
        <Brand />
        <Button
          look="quiet"
          aria-label="Menu"
          aria-expanded={isOpen}
          icon={<Menu />}
          onClick={() => setOpen(!isOpen)}
        />
      </div>
      <nav aria-label="Sections">
        {SECTIONS.map(([label, pattern, href, Icon]) => (
          <Link
            key={href}
            href={href}
            aria-current={pattern.test(path) ? "page" : undefined}
            onClick={() => setOpen(false)}
          >
            <Icon />
            {label}
          </Link>
        ))}
        {hasGrafana && (
          <a href="/grafana/" target="_blank" rel="noreferrer">
            <ChartLine />
            Grafana
          </a>
        )}
      </nav>
      <div className="sidebar-foot">
        <span className="grow clipped">{user}</span>
        <Button
          look="quiet"
          aria-label={theme === "dark" ? "Use the light theme" : "Use the dark theme"}
          icon={theme === "dark" ? <Sun /> : <Moon />}
          onClick={toggle}
        />
        <Button look="quiet" aria-label="Log out" icon={<LogOut />} onClick={logOut} />
      </div>
    </aside>
  );
}

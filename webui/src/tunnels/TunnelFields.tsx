import type { Schemas } from "../api/client";
import { numberOrNull, splitList } from "../format";
import { Box, Tick } from "../ui/Form";

export const tunnelValues = (tunnel: Schemas["Tunnel"]) => ({
  name: tunnel.name,
  addresses: tunnel.addresses?.join(", ") ?? "",
  listen_port: String(tunnel.listen_port ?? ""),
  public_endpoint: tunnel.public_endpoint ?? "",
  mtu: String(tunnel.mtu ?? ""),
  private_key: "",
  clamp_mss: tunnel.clamp_mss ?? true,
  route_allowed_ips: tunnel.route_allowed_ips ?? true,
  asymmetric_transit: tunnel.asymmetric_transit ?? false,
});

export type TunnelValues = ReturnType<typeof tunnelValues>;

export const tunnelFields = (values: TunnelValues) => ({
  ...values,
  addresses: splitList(values.addresses),
  listen_port: numberOrNull(values.listen_port),
  public_endpoint: values.public_endpoint.trim() || null,
  mtu: numberOrNull(values.mtu),
  private_key: values.private_key.trim() || null,
});

export function TunnelFields({ keyHint }: { keyHint: string }) {
  return (
    <>
      <div className="pair">
        <Box name="name" label="Name" required hint="Up to 15 small letters, digits and dashes." />
        <Box
          name="listen_port"
          label="UDP port"
          inputMode="numeric"
          hint="Open it in any firewall on the way."
        />
      </div>
      <Box
        name="addresses"
        label="Address in the tunnel"
        hint="The gateway's own, in a subnet that neither site uses."
      />
      <Box
        name="public_endpoint"
        label="Public endpoint"
        placeholder="vpn.example.net:51820"
        hint="Where peers reach this gateway. Leave it empty if that is its outside address, fixed or from DHCP."
      />
      <details>
        <summary>More settings</summary>
        <div className="form">
          <Box name="mtu" label="MTU" inputMode="numeric" placeholder="Automatic" />
          <Box name="private_key" label="Private key" type="password" hint={keyHint} />
          <Tick name="clamp_mss" label="Fit TCP's segments to the MTU" />
          <Tick name="route_allowed_ips" label="Route the peers' networks into the tunnel" />
          <Tick
            name="asymmetric_transit"
            label="Accept packets from other tunnels' networks (asymmetric transit)"
          />
        </div>
      </details>
    </>
  );
}

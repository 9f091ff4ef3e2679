import { useState } from "react";
import { useForm } from "react-hook-form";

import { api, http, type Schemas } from "../api/client";
import { asPart } from "../api/errors";
import { useChange } from "../changes/Reviewer";
import { words } from "../format";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Box, Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Opener } from "../ui/Opener";
import { Card } from "../ui/Page";
import { useSearchedList } from "../ui/Search";
import { Table } from "../ui/Table";

type Route = Schemas["Route"];

const keyOf = (route: Route) => [route.to, route.via, route.interface].join(" ");

/** Replaces, adds or removes one. The list is put whole, so only the version that is read may be. */
function useChangeRoute() {
  const change = useChange();
  return async (old?: Route, ...replacement: Route[]) => {
    const { data: routes = [], response } = await http.GET("/api/v1/routes");
    const place = old ? routes.map(keyOf).indexOf(keyOf(old)) : routes.length;
    if (place < 0) throw new Error("Someone has changed or removed this route meanwhile.");
    const body = [...routes.slice(0, place), ...replacement, ...routes.slice(place + 1)];
    const header = { "if-match": response.headers.get("ETag") ?? "" };
    return asPart(
      [place],
      change((terms) => http.PUT("/api/v1/routes", { params: { header, ...terms }, body })),
    );
  };
}

function RouteForm({ route, close }: { route?: Route; close: () => void }) {
  // The row is read again while the form is open, and another's edit must not pass for the base.
  const [base] = useState(route);
  const form = useForm({
    defaultValues: {
      to: route?.to ?? "",
      via: route?.via ?? "",
      interface: route?.interface ?? "",
    },
  });
  const changeRoute = useChangeRoute();
  async function save(values: Record<keyof Route, string>) {
    if (await changeRoute(base, { ...values, interface: values.interface.trim() || null })) close();
  }
  return (
    <Form form={form} submit={route ? "Save" : "Add the route"} onSubmit={save} onCancel={close}>
      <Box name="to" label="Destination" placeholder="0.0.0.0/0" required />
      <Box
        name="via"
        label="Next hop"
        placeholder="192.0.2.254"
        required
        hint="The route is in the zone of the port that reaches it."
      />
      <Box name="interface" label="Port or tunnel" hint="Only if several reach the next hop." />
    </Form>
  );
}

function Actions({ route }: { route: Route }) {
  const changeRoute = useChangeRoute();
  return (
    <>
      <Opener
        look="quiet"
        label="Edit"
        title={`Edit the route to ${route.to}`}
        aria-label={`Edit ${route.to}`}
        needs="operator"
      >
        {(close) => <RouteForm route={route} close={close} />}
      </Opener>
      <Button
        look="quiet"
        needs="operator"
        aria-label={`Remove ${route.to}`}
        onClick={() => changeRoute(route)}
      >
        Remove
      </Button>
    </>
  );
}

export function Routes() {
  const { query, options, searchBox, pager } = useSearchedList("Search routes", "Address or port");
  const routes = api.useQuery("get", "/api/v1/routing-table", { params: { query } }, options);
  return (
    <Card
      title="Routes"
      hint="The ports' subnets and the peers' networks need none."
      actions={
        <>
          {searchBox}
          <Opener label="Add a route" needs="operator">
            {(close) => <RouteForm close={close} />}
          </Opener>
        </>
      }
    >
      <Loaded query={routes}>
        {({ items, total }) => (
          <>
            <Table
              label="Routes"
              wraps
              rows={items}
              keyOf={({ route, zone }) => `${zone} ${route.to}`}
              empty={
                query.search
                  ? "No route matches."
                  : "No routes. To reach peers on the internet, add 0.0.0.0/0 by the outside router."
              }
              columns={[
                { title: "Destination", look: "mono", cell: ({ route }) => route.to },
                {
                  title: "Next hop",
                  look: "mono",
                  cell: ({ route, leaves_by }) => `via ${route.via} on ${leaves_by}`,
                },
                { title: "Zone", cell: ({ zone }) => <Badge>{words(zone)}</Badge> },
                {
                  title: "Actions",
                  look: "actions",
                  cell: ({ route }) => <Actions route={route} />,
                },
              ]}
            />
            {pager(total)}
          </>
        )}
      </Loaded>
    </Card>
  );
}

import { useState } from "react";
import { useForm } from "react-hook-form";

import { api, http, type Schemas } from "../api/client";
import { type Terms, useChange } from "../changes/Reviewer";
import { Badge } from "../ui/Bits";
import { Button } from "../ui/Button";
import { Box, type Changed, Form } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Opener } from "../ui/Opener";
import { Card } from "../ui/Page";
import { useSearchedList } from "../ui/Search";
import { Table } from "../ui/Table";
import { ZONE_NAMES } from "./zones";

type Route = Schemas["Route"];

/** Names it by all its fields, so that one which has been changed meanwhile is not found. */
const naming = (route: Route, terms: Terms) => ({ ...terms, query: { ...terms.query, ...route } });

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
  const change = useChange();
  async function save(values: Record<keyof Route, string>, changed: Changed) {
    const body = { ...values, interface: values.interface.trim() || null };
    const done = await change((terms) =>
      base
        ? http.PATCH("/api/v1/routes", { params: naming(base, terms), body: changed(body) })
        : http.POST("/api/v1/routes", { params: terms, body }),
    );
    if (done) close();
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
  const change = useChange();
  const remove = () =>
    change((terms) => http.DELETE("/api/v1/routes", { params: naming(route, terms) }));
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
      <Button look="quiet" needs="operator" aria-label={`Remove ${route.to}`} onClick={remove}>
        Remove
      </Button>
    </>
  );
}

export function Routes() {
  const { query, options, searchBox, pager } = useSearchedList(
    "Search routes",
    "Address or port",
    "routes",
  );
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
                { title: "Zone", cell: ({ zone }) => <Badge>{ZONE_NAMES[zone]}</Badge> },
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

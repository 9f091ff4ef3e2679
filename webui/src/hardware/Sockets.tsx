import type { Schemas } from "../api/client";
import { bytes } from "../format";
import { STAGES } from "../pipeline/graphs";
import type { Draft } from "./draft";

interface Seating {
  draft: Draft;
  refusal: string | undefined;
  onClick: (core: number) => void;
}

function Core({ core, draft, refusal, onClick }: { core: Schemas["Core"] } & Seating) {
  const { id, node, siblings } = core;
  const stages = STAGES.filter((each) => draft[each].includes(id));
  const sharing = siblings.length ? `; shares its physical core with ${siblings.join(", ")}` : "";
  return (
    <button
      className="core"
      aria-pressed={stages.length > 0}
      aria-disabled={Boolean(refusal)}
      title={refusal ?? `NUMA node ${node}${sharing}`}
      onClick={() => refusal || onClick(id)}
    >
      <b>Core {id}</b>
      {stages.map((each) => (
        <span key={each}>
          <i className={`series-${STAGES.indexOf(each) + 1}`} />
          {each}
        </span>
      ))}
      {!stages.length && <span className="muted">Linux</span>}
    </button>
  );
}

function describe({ node, cache_kib }: Schemas["L3Domain"]) {
  const cache = cache_kib ? `${bytes(cache_kib * 1024)} of cache` : "cache unknown";
  return `NUMA node ${node}, ${cache}`;
}

/** Every core, by socket and L3 domain, with the stages that the draft gives it. */
export function Sockets({ machine, ...seating }: { machine: Schemas["Inventory"] } & Seating) {
  return machine.sockets.map((socket) => (
    <div key={socket.id} className="socket" role="group" aria-label={`Socket ${socket.id}`}>
      <h3>Socket {socket.id}</h3>
      {machine.l3_domains?.map((domain) => {
        const name = `L3 domain ${domain.id}`;
        const cores = machine.cores.filter(
          (core) => core.socket === socket.id && core.l3_domain === domain.id,
        );
        return (
          cores.length > 0 && (
            <div key={domain.id} className="domain" role="group" aria-label={name}>
              <p className="small">
                <b>{name}</b> <span className="muted">{describe(domain)}</span>
              </p>
              {cores.map((core) => (
                <Core key={core.id} core={core} {...seating} />
              ))}
            </div>
          )
        );
      })}
    </div>
  ));
}

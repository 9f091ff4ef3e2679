"""What the dashboards are made of."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Panel = stat.Panel | table.Panel | timeseries.Panel
Kind = TypeVar("Kind", stat.Panel, table.Panel, timeseries.Panel)

_SOURCE = styles.DataSourceRef(type_val="prometheus", uid="${datasource}")
_TAG = "penstock"


def series(name: str, *matchers: str) -> str:
    """Those of the chosen gateway."""
    selector = ",".join(['instance="$gateway"', *matchers])
    return f"penstock_{name}{{{selector}}}"


def rate(name: str, *matchers: str) -> str:
    return f"rate({series(f'{name}_total', *matchers)}[$__rate_interval])"


def top_ten(*counters: str, among: str | None = None) -> str:
    """The rate, summed over these counters, for the ten series with the most.

    They are the same ten throughout; a plain `topk` would choose again at every step.
    """
    now = " + ".join(f"rate({counter}[$__rate_interval])" for counter in counters)
    total = " + ".join(f"increase({counter}[$__range] @ end())" for counter in counters)
    candidates = f"{total} and {among} @ end()" if among else total
    return f"({now}) and topk(10, {candidates})"


def busiest(*counters: str, among: str | None = None) -> str:
    """The same in bits a second, for counters of bytes."""
    return f"8 * {top_ten(*counters, among=among)}"


def choice(name: str, among: str, label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(name.capitalize())
        .datasource(_SOURCE)
        .query(f"label_values({among}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )


def board(
    name: str, description: str, panels: Sequence[Panel | dashboard.Row]
) -> dashboard.Dashboard:
    """The panels fill lines that are 24 wide, in order. A `Row` heads those after it."""
    others = (
        dashboard.DashboardLink("Penstock")
        .type(models.DashboardLinkType.DASHBOARDS)
        .tags([_TAG])
        .include_vars(True)
        .keep_time(True)
    )
    made = (
        dashboard.Dashboard(f"Penstock {name}")
        .uid(f"penstock-{name}")
        .description(description)
        .tags([_TAG])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(choice("gateway", "penstock_healthy", "instance"))
    )
    for number, panel in enumerate(panels, 1):
        if isinstance(panel, dashboard.Row):
            made.with_row(panel.id(number))
        else:
            made.with_panel(panel.id(number))
    return made


def graph(
    title: str, description: str, unit: str, queries: Mapping[str, str], width: int = 12
) -> timeseries.Panel:
    """`queries` are by their legends."""
    panel = (
        _described(timeseries.Panel(), title, description, unit)
        .span(width)
        .height(8)
        .min(0)
        .fill_opacity(10)
        .show_points(styles.VisibilityMode.NEVER)
        .tooltip(
            common.VizTooltipOptions()
            .mode(styles.TooltipDisplayMode.MULTI)
            .sort(styles.SortOrder.DESCENDING)
        )
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(styles.LegendDisplayMode.LIST)
            .placement(styles.LegendPlacement.BOTTOM)
        )
    )
    for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(_query(query, letter).legend_format(legend).range())
    return panel.axis_soft_max(1) if unit == "percentunit" else panel


def figure(title: str, description: str, query: str, alarm: str | None = None) -> stat.Panel:
    """The present value, which takes the colour `alarm` from 1 up."""
    steps = [models.Threshold(color="green" if alarm else "text")]
    steps += [models.Threshold(1, alarm)] if alarm else []
    return (
        _described(stat.Panel(), title, description, "none")
        .span(4)
        .height(4)
        .decimals(0)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
        .with_target(_query(query).instant())
    )


def in_words(*words: str) -> list[models.ValueMapping]:
    """For the values 0, 1 and so on."""
    options = {str(n): models.ValueMappingResult(text=word) for n, word in enumerate(words)}
    return [models.ValueMap(options)]


def listing(
    title: str, description: str, query: str, value: str | None = None, unit: str = "none"
) -> table.Panel:
    """A row for each series, with its labels, and with its value if that is given a heading."""
    columns = {
        "excludeByName": {"Time": True, "Value": not value},
        "renameByName": {"Value": value} if value else {},
    }
    return (
        _described(table.Panel(), title, description, "string")
        .span(12)
        .height(8)
        .no_value("None")
        .override_by_field_type("number", [models.DynamicConfigValue("unit", unit)])
        .with_transformation(models.DataTransformerConfig("organize", options=columns))
        .with_target(_query(query).instant().format(PromQueryFormat.TABLE))
    )


def _described(panel: Kind, title: str, description: str, unit: str) -> Kind:
    return panel.title(title).description(description).unit(unit).datasource(_SOURCE)


def _query(text: str, letter: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(_SOURCE).expr(text).ref_id(letter)

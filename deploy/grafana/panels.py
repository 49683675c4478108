"""The few sorts of panel that the dashboards are made of."""

from collections.abc import Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = choices.DataSourceRef(type_val="prometheus", uid="${datasource}")
JOB = 'job="$job"'


def rate(counter: str) -> str:
    return f"rate({counter}{{{JOB}}}[$__rate_interval])"


def picker(name: str, label: str, selector: str) -> dashboard.QueryVariable:
    """A choice of one value of the label `name`."""
    return (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(SOURCE)
        .query(f"label_values({selector}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def board(name: str, description: str, panels: Sequence[Any]) -> dashboard.Dashboard:
    others = (
        dashboard.DashboardLink("oddwatch")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags(["oddwatch"])
        .keep_time(True)
        .include_vars(True)
        .placement(None)  # in plain sight, and not in a menu
    )
    built = (
        dashboard.Dashboard(f"oddwatch: {name}")
        .uid(f"oddwatch-{name}")
        .description(description)
        .tags(["oddwatch"])
        .time("now-15m", "now")
        .refresh("5s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data").type("prometheus"))
        .with_variable(picker("job", "Job", "oddwatch_series_limit"))
    )
    for place, panel in enumerate(panels, 1):
        built.with_panel(panel.id(place).datasource(SOURCE))
    return built


def number(
    title: str,
    description: str,
    query: str,
    *,
    unit: str = "short",
    red_from: float | None = None,
) -> stat.Panel:
    """The value now. It is never an older one, so dead workers cannot look well."""
    steps = [model.Threshold(color="text" if red_from is None else "green")]
    if red_from is not None:
        steps.append(model.Threshold(value=red_from, color="red"))
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .span(4)
        .height(4)
        .unit(unit)
        .graph_mode(choices.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
    )


def chart(
    title: str, description: str, lines: Mapping[str, str], *, unit: str = "short", span: int = 8
) -> timeseries.Panel:
    """`lines` maps legends to queries."""
    panel = (
        timeseries.Panel()
        .title(title)
        .description(description)
        .span(span)
        .height(8)
        .unit(unit)
        .show_points(choices.VisibilityMode.NEVER)
        .tooltip(common.VizTooltipOptions().mode(choices.TooltipDisplayMode.MULTI))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(choices.LegendDisplayMode.LIST)
            .placement(choices.LegendPlacement.BOTTOM)
        )
    )
    for letter, (legend, query) in zip("ABCDEFGH", lines.items(), strict=False):
        target = prometheus.Dataquery().ref_id(letter).expr(query).legend_format(legend)
        panel.with_target(target.range())
    return panel


def styled(**properties: Any) -> list[model.DynamicConfigValue]:
    """Overrides of a field. `custom_lineWidth` stands for Grafana's `custom.lineWidth`."""
    return [
        model.DynamicConfigValue(id_val=name.replace("_", "."), value=value)
        for name, value in properties.items()
    ]


def colour(name: str) -> dict[str, str]:
    return {"mode": "fixed", "fixedColor": name}


def shade(panel: timeseries.Panel, lower: str, upper: str) -> None:
    """Draw two lines as the area between them."""
    edge = styled(color=colour("blue"), custom_lineWidth=0)
    panel.override_by_name(lower, edge)
    panel.override_by_name(upper, edge + styled(custom_fillBelowTo=lower, custom_fillOpacity=20))


def listing(
    title: str, description: str, columns: Mapping[str, str], *, labels: Sequence[str], empty: str
) -> table.Panel:
    """A row for each set of `labels`, and a column for each query. Sorted by the first, falling."""
    panel = table.Panel().title(title).description(description).span(12).height(10).no_value(empty)
    names = {label: label.capitalize() for label in labels}
    for letter, (name, query) in zip("ABCDEFGH", columns.items(), strict=False):
        target = prometheus.Dataquery().ref_id(letter).expr(query)
        panel.with_target(target.instant().format(PromQueryFormat.TABLE))
        names[f"Value #{letter}"] = name
    arrangement = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate(names)},
        "renameByName": names,
    }
    return (
        panel.with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=arrangement))
        .sort_by([common.TableSortByFieldState().display_name(next(iter(columns))).desc(True)])
        # Grafana would write the words for an empty table into each empty cell as well.
        .override_by_regexp(".*", styled(noValue="-"))
    )

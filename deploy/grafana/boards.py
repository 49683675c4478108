"""The three dashboards."""

from grafana_foundation_sdk.builders import dashboard, stat, table
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana.panels import (
    JOB,
    SOURCE,
    board,
    chart,
    colour,
    listing,
    number,
    picker,
    rate,
    shade,
    styled,
)

# Whether Grafana escapes quotes depends on its version. A raw string needs no escapes, and the
# worker keeps backticks out of labels.
KEY = JOB + ", key=`${key:raw}`"
SERIES = KEY + ", field=`${field:raw}`"
# An incident of the whole key has no field.
INCIDENTS = f"oddwatch_incident_open{{{SERIES}}} or oddwatch_incident_open{{{KEY}, field=``}}"
BY_INCIDENT = "max by (key, field, kind)"
SENSOR_LINK = {
    "title": "Show this sensor",
    "url": "/d/oddwatch-sensor?${__url_time_range}&${datasource:queryparam}&${job:queryparam}"
    "&var-key=${__data.fields.Key:percentencode}&var-field=${__data.fields.Field:percentencode}",
}
SCORE = "Higher is stranger."


def _incidents(title: str, description: str, start: str, peak: str, empty: str) -> table.Panel:
    columns = {"Began": f"1000 * {BY_INCIDENT} ({start})", "Peak score": f"{BY_INCIDENT} ({peak})"}
    return (
        listing(title, description, columns, labels=("key", "field", "kind"), empty=empty)
        .override_by_name("Key", styled(links=[SENSOR_LINK]))
        .override_by_name("Began", styled(unit="dateTimeFromNow"))
        .override_by_name("Peak score", styled(decimals=1))
    )


def _past_incidents(selector: str) -> table.Panel:
    return _incidents(
        "Incidents in this period",
        "For each series and kind, the latest start and the highest score. "
        "`oddwatch tail` gives every incident, with its reason.",
        f"max_over_time(oddwatch_incident_start_timestamp_seconds{{{selector}}}[$__range])",
        f"max_over_time(oddwatch_incident_peak_score{{{selector}}}[$__range])",
        "None in this period",
    )


def _episodes() -> table.Panel:
    by = "max by (severity, title, key, episode)"
    columns = {
        "Began": f"1000 * {by} (oddwatch_episode_start_timestamp_seconds{{{JOB}}})",
        "Keys": f"{by} (oddwatch_episode_keys{{{JOB}}})",
    }
    description = "One row for one problem. `oddwatch tail --episodes` gives the reasons."
    labels = ("severity", "title", "key", "episode")
    link = SENSOR_LINK | {"url": SENSOR_LINK["url"].partition("&var-field")[0]}
    return (
        listing("Open episodes", description, columns, labels=labels, empty="Nothing is wrong")
        .span(24)
        .override_by_name("Key", styled(links=[link]))
        .override_by_name("Began", styled(unit="dateTimeFromNow"))
    )


def _vital_signs() -> list[stat.Panel]:
    return [
        number(
            "Workers in trouble",
            "Workers that do not answer, or whose /healthz fails.",
            f"sum(1 - up{{{JOB}}}) + (sum(1 - oddwatch_healthy{{{JOB}}}) or vector(0))",
            red_from=1,
        ),
        number(
            "Behind by",
            "How old the work in hand is, in the slowest stage.",
            f"max(oddwatch_lag_seconds{{{JOB}}})",
            unit="s",
            red_from=60,
        ),
        number("Readings a second", "Values scored.", f"sum({rate('oddwatch_readings_total')})"),
    ]


def fleet() -> dashboard.Dashboard:
    still_open = f"and oddwatch_incident_open{{{JOB}}} == 1"
    peaks = f"max_over_time(oddwatch_series_score{{{JOB}}}[$__range] @ end())"
    panels = [
        _episodes(),
        number(
            "Episodes to act on",
            "Open at warning or critical, whether listed above or not.",
            f'sum(oddwatch_open_episodes{{{JOB}, severity!="info"}})',
            red_from=1,
        ),
        number(
            "Series watched",
            "A series is one field of one key.",
            f'sum(oddwatch_series{{{JOB}, state="ready"}})',
        ),
        number(
            "Series warming up",
            "Too new to be judged.",
            f'sum(oddwatch_series{{{JOB}, state="warming_up"}})',
        ),
        *_vital_signs(),
        _incidents(
            "Open incidents",
            "Click a key to see its readings. Each worker lists up to metric_series incidents.",
            f"oddwatch_incident_start_timestamp_seconds{{{JOB}}} {still_open}",
            f"oddwatch_incident_peak_score{{{JOB}}} {still_open}",
            "No open incidents",
        ),
        _past_incidents(JOB),
        chart(
            "Open incidents over time",
            "Many at once suggest a common cause, such as a gateway.",
            {"open": f"sum(oddwatch_open_incidents{{{JOB}}})"},
        ).min(0),
        chart(
            "New incidents a minute",
            "By kind.",
            {"{{kind}}": f"60 * sum by (kind) ({rate('oddwatch_incidents_total')})"},
        ).min(0),
        chart(
            "Strangest series",
            f"The scores of the five that peaked highest in this period. {SCORE}",
            {
                "{{key}} {{field}}": f"max by (key, field) (oddwatch_series_score{{{JOB}}}) "
                f"and topk(5, max by (key, field) ({peaks}))"
            },
        ).min(0),
    ]
    return board("fleet", "What is wrong now, and where.", panels)


def sensor() -> dashboard.Dashboard:
    def latest(name: str, more: str = "") -> str:
        # The series moves between workers, and must stay one line.
        return f"max(oddwatch_series_{name}{{{SERIES}{more}}})"

    readings = chart(
        "Readings and the usual band",
        "The latest reading at each scrape. The band appears after warm-up.",
        {name: latest(name) for name in ("low", "high", "expected", "value")},
        unit="none",
        span=24,
    ).height(10)
    shade(readings, "low", "high")
    dashes = {"fill": "dash", "dash": [6, 6]}
    readings.override_by_name("expected", styled(color=colour("blue"), custom_lineStyle=dashes))
    readings.override_by_name("value", styled(color=colour("text"), custom_lineWidth=2))

    density = chart(
        "Density over time",
        "Quantiles of the density that has been learned. For a counter, those of its rate.",
        {
            f"{p:.0%}": latest("density", f', probability="{p}"')
            for p in (0.01, 0.25, 0.5, 0.75, 0.99)
        },
        unit="none",
        span=12,
    ).height(10)
    shade(density, "1%", "99%")
    shade(density, "25%", "75%")
    density.override_by_name("50%", styled(color=colour("blue"), custom_lineWidth=2))

    score = chart("Score", f"Of the latest reading. {SCORE}", {"score": latest("score")}, span=12)
    panels = [
        readings,
        score.min(0),
        chart(
            "Incidents",
            "1 while an incident of this series, or of its whole key, is open.",
            {"{{kind}}": f"max by (kind) ({INCIDENTS})"},
            span=12,
        )
        .min(0)
        .max(1)
        .decimals(0)
        .fill_opacity(30),
        density,
        _past_incidents(KEY),
    ]
    marks = (
        dashboard.AnnotationQuery()
        .name("Incidents")
        .datasource(SOURCE)
        .icon_color("red")
        .placement(None)
        .expr(f"1000 * max by (kind, field) (oddwatch_incident_start_timestamp_seconds{{{KEY}}})")
        .use_value_for_time(True)
        .step("10s")
        .title_format("{{kind}} {{field}}")
    )
    return (
        board("sensor", "One series: its readings, band, score, incidents and density.", panels)
        .with_variable(picker("key", "Key", f"oddwatch_series_value{{{JOB}}}"))
        .with_variable(picker("field", "Field", f"oddwatch_series_value{{{KEY}}}"))
        .annotation(marks)
    )


def pipeline() -> dashboard.Dashboard:
    def total(counter: str, by: str = "") -> str:
        return f"sum by ({by}) ({rate(counter)})"

    def each_worker(query: str) -> dict[str, str]:
        return {"{{instance}} {{worker}}": query}

    def latency(share: float) -> str:
        return f"histogram_quantile({share}, {total('oddwatch_latency_seconds_bucket', 'le')})"

    commits = total("oddwatch_commit_seconds_bucket", "stage, le")
    fullness = f"sum without (state) (oddwatch_series{{{JOB}}}) / oddwatch_series_limit{{{JOB}}}"
    numbers = [
        *_vital_signs(),
        number("Workers ready", "Whose /readyz passes.", f"sum(oddwatch_ready{{{JOB}}})"),
        number(
            "Alerts firing",
            "About oddwatch itself. Prometheus lists them under Alerts.",
            f'count(ALERTS{{{JOB}, alertstate="firing", severity!="info"}}) or vector(0)',
            red_from=1,
        ),
        number(
            "Fullest worker",
            "Its share of max_series. At 100% it refuses new keys.",
            f"max({fullness})",
            unit="percentunit",
            red_from=0.9,
        ),
    ]
    charts = [
        chart(
            "Throughput a second",
            "A record may hold several readings. Late readings are still scored.",
            {
                "records": total("oddwatch_records_total"),
                "readings": total("oddwatch_readings_total"),
                "late readings": total("oddwatch_late_readings_total"),
            },
        ),
        chart(
            "Rejected records a second",
            "Each is in the dead-letters topic, with its reason.",
            {"{{reason}}": total("oddwatch_records_rejected_total", "reason")},
        ),
        chart(
            "End-to-end latency",
            "From the timestamp of a batch's oldest record to the commit of its results.",
            {"median": latency(0.5), "99%": latency(0.99)},
            unit="s",
        ),
        chart(
            "Lag in seconds",
            "How old the work in hand is, while more waits.",
            {"{{stage}}": f"max by (stage) (oddwatch_lag_seconds{{{JOB}}})"},
            unit="s",
        ),
        chart(
            "Lag in records",
            "Detect's records are blocks of many readings.",
            {"{{stage}}": f"sum by (stage) (oddwatch_lag_records{{{JOB}}})"},
        ),
        chart(
            "Partitions owned",
            "Detect's partitions are the shards.",
            {"{{instance}} {{worker}} {{stage}}": f"oddwatch_partitions{{{JOB}}}"},
        ),
        chart(
            "Transactions a second",
            "A few aborts are usual in a rebalance, and lose nothing.",
            {
                "{{stage}} commits": total("oddwatch_commits_total", "stage"),
                "{{stage}} aborts": total("oddwatch_aborts_total", "stage"),
            },
        ),
        chart(
            "Commit time, 99%",
            "Mostly time spent waiting for Kafka.",
            {"{{stage}}": f"histogram_quantile(0.99, {commits})"},
            unit="s",
        ),
        chart(
            "Restore progress",
            "Below 100% while a worker loads shards that it has been given.",
            each_worker(f"oddwatch_restore_progress_ratio{{{JOB}}}"),
            unit="percentunit",
        ).max(1),
        chart(
            "Snapshot age",
            "The oldest change that is in no snapshot. It is safe in the routed topic.",
            each_worker(f"oddwatch_snapshot_age_seconds{{{JOB}}}"),
            unit="s",
        ),
        chart(
            "Snapshot traffic",
            "Written to the state topic.",
            {"snapshots": total("oddwatch_snapshot_bytes_total")},
            unit="Bps",
        ),
        chart(
            "Records to replay",
            "What a recovery would read again, after loading the snapshots.",
            each_worker(f"oddwatch_replay_records{{{JOB}}}"),
        ),
        chart(
            "Processor cores",
            "Near one core, add a worker.",
            each_worker(rate("process_cpu_seconds_total")),
        ),
        chart(
            "Memory",
            "Resident. It grows with the series held.",
            each_worker(f"process_resident_memory_bytes{{{JOB}}}"),
            unit="bytes",
        ),
        chart(
            "Series",
            "Those not shown are watched like the rest, but are beyond metric_series.",
            {
                "{{state}}": f"sum by (state) (oddwatch_series{{{JOB}}})",
                "not shown": f"sum(oddwatch_series_not_shown{{{JOB}}})",
            },
        ),
    ]
    panels = [*numbers, *(each.min(0) for each in charts)]
    return board("pipeline", "Whether oddwatch itself is well.", panels)


def files() -> dict[str, str]:
    encoder = JSONEncoder(sort_keys=True, indent=1)
    boards = (fleet, sensor, pipeline)
    return {f"{each.__name__}.json": encoder.encode(each().build()) + "\n" for each in boards}
